// The strided copy on one thread. Nothing in this folder includes torch, so it cross-compiles.
#pragma once

#include "window/move.h"

namespace cann_ops::cpu {

// Writes the target's bytes and no others. Reads only between the lowest and the highest byte
// that it copies.
using Kernel = void (*)(const char* source, char* target, Axes axes);

// Below this many bytes, making a kernel's tables takes longer than the copy.
constexpr int64_t kWorthPlanning = 512;

// choose.cpp is compiled once for each of these. The baseline is SSE2 on x86-64 and NEON on
// aarch64. All else in this folder has internal linkage: the linker keeps one copy of a shared
// inline function, and the AVX2 copy would crash an older processor.
namespace baseline {
void copy(const char* source, char* target, Axes axes);
}
namespace avx2 {
void copy(const char* source, char* target, Axes axes);
}

// With AVX-512 VBMI: as a Kernel for a target with short gaps, and false for any other.
namespace avx512 {
bool try_spread(const char* source, char* target, Axes axes);
}

}  // namespace cann_ops::cpu
