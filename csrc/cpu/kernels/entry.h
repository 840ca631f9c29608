// The kernels, each for one thread. Nothing in this folder includes torch, so it cross-compiles.
#pragma once

#include "window/move.h"

namespace cann_ops::cpu {

enum class Number : uint8_t {
  kBool,
  kUInt8,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

// Converts contiguous elements. Gives false if one has a value for which the result is not set.
using Converter = bool (*)(const char* source, char* target, int64_t count);

// A kernel writes the target's bytes and no others. It reads only between the lowest and the
// highest byte that it copies.
struct Kernels {
  void (*copy)(const char* source, char* target, Axes axes);
  // On the axis before the run, step i takes the source's step indices[i].
  void (*pick)(const char* source, char* target, Axes axes, const int64_t* indices);
  // The greatest of so many 16-bit words, each under the mask.
  uint16_t (*greatest)(const char* words, int64_t count, uint16_t mask);
  // Null for a pair that has none.
  Converter (*converter)(Number from, Number to);
};

// Below this many bytes, making a kernel's tables takes longer than the copy.
constexpr int64_t kWorthPlanning = 512;

// choose.cpp is compiled once for each of these. The baseline is SSE2 on x86-64 and NEON on
// aarch64. All else in this folder has internal linkage: the linker keeps one copy of a shared
// inline function, and the AVX2 copy would crash an older processor.
namespace baseline {
Kernels kernels();
}
namespace avx2 {
Kernels kernels();
}

// With AVX-512 VBMI: as `copy` for a target with short gaps, and false for any other.
namespace avx512 {
bool try_spread(const char* source, char* target, Axes axes);
}

}  // namespace cann_ops::cpu
