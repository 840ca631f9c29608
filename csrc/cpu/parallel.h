// The strided copy on torch's thread pool.
#pragma once

#include "window/move.h"

namespace cann_ops::cpu {

const char* instruction_set();

// On this thread alone.
void move_here(const void* source, void* target, const Move& copy);

void parallel_move(const void* source, void* target, const Move& copy);

void parallel_zero(void* target, int64_t bytes);

}  // namespace cann_ops::cpu
