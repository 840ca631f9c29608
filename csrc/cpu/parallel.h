// This processor's kernels, on torch's thread pool.
#pragma once

#include "cpu/kernels/entry.h"

namespace cann_ops::cpu {

const char* instruction_set();
Converter converter(Number from, Number to);

// On this thread alone.
uint16_t greatest(const char* words, int64_t count, uint16_t mask);
void move_here(const void* source, void* target, const Move& copy);

void parallel_move(const void* source, void* target, const Move& copy);

// For each step i of the indexed axis, moves a slice from the source's step indices[i].
void parallel_pick(const void* source, void* target, const Move& slice, const Axis& indexed,
                   const int64_t* indices);
bool is_quick_to_pick(const Move& slice, const Axis& indexed);

void parallel_zero(void* target, int64_t bytes);

}  // namespace cann_ops::cpu
