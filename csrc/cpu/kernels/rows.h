// The loops around a kernel. Kernels are inlined into them, so a short row costs no call.
#pragma once

#include <array>
#include <cstdlib>

#include "cpu/kernels/simd.h"
#include "window/move.h"

namespace cann_ops::cpu::CANN_OPS_ISA {
namespace {  // see entry.h

// One row along `column` for each index of the `outer` axes.
struct Rows {
  const char* source;
  char* target;
  Axes outer;
  Axis column;
};

constexpr Axis kSingle{1, 0, 0};

inline Axis innermost(const Axes& axes) { return axes.empty() ? kSingle : axes.back(); }

// The same rows, each walked from its other end. Hardware follows reads best when they go upwards.
inline Rows turned_around(Rows rows) {
  Axis& column = rows.column;
  rows.source += (column.length - 1) * column.source_stride;
  rows.target += (column.length - 1) * column.target_stride;
  column = {column.length, -column.source_stride, -column.target_stride};
  return rows;
}

inline bool is_amd() {
#if defined(__x86_64__)
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

// AMD's prefetchers keep up with short runs and rows, where ours cost up to a quarter.
inline bool hardware_keeps_up() { return is_amd(); }

// Hardware prefetchers lose the trail at each jump and each page, so the kernels ask for the bytes
// that they will need a little later. A prefetch never faults, wherever it points.
struct Lookahead {
  int64_t source;
  int64_t target;

  // About kDistance bytes of output further on, for columns of `unit_bytes`.
  static Lookahead along(const Rows& rows, int64_t unit_bytes) {
    constexpr int64_t kDistance = 1024;
    constexpr int64_t kLongStretch = 8192;
    // Widely spaced units take a line each, whatever their size.
    const int64_t spacing = std::min(std::abs(rows.column.source_stride), kCacheLine);
    const int64_t cost = std::max(unit_bytes, spacing);
    const bool within_row = rows.outer.empty() || rows.column.length * cost > kLongStretch;
    const Axis axis = within_row ? rows.column : rows.outer.back();
    const int64_t count = kDistance / (within_row ? cost : rows.column.length * cost) + 1;
    return {count * axis.source_stride, count * axis.target_stride};
  }

  CANN_OPS_INLINE void prefetch(const char* from, const char* to) const {
    __builtin_prefetch(from + source);
    __builtin_prefetch(to + target, /*for writing*/ 1);
  }
};

struct NoLookahead {
  CANN_OPS_INLINE void prefetch(const char* /*from*/, const char* /*to*/) const {}
};

template <class Row>
CANN_OPS_INLINE void for_each_row(const Rows& rows, const Row row) {
  const Axis inner = innermost(rows.outer);
  const size_t slow_axes = rows.outer.empty() ? 0 : rows.outer.size() - 1;
  std::array<int64_t, kMaxRank + 1> index{};
  const char* source = rows.source;
  char* target = rows.target;
  while (true) {
    for (int64_t i = 0; i < inner.length; ++i) {
      row(source + i * inner.source_stride, target + i * inner.target_stride);
    }
    size_t dim = slow_axes;
    for (; dim > 0 && ++index[dim - 1] == rows.outer[dim - 1].length; --dim) {
      const Axis& finished = rows.outer[dim - 1];
      source -= (finished.length - 1) * finished.source_stride;
      target -= (finished.length - 1) * finished.target_stride;
      index[dim - 1] = 0;
    }
    if (dim == 0) {
      return;
    }
    source += rows.outer[dim - 1].source_stride;
    target += rows.outer[dim - 1].target_stride;
  }
}

// Moves innermost the outer axis with the shortest source stride, if that is shorter than the
// column's. Such rows share cache lines, as in a transposed or channels-last input.
inline bool bring_neighbours_together(Rows& rows) {
  Axis* nearest = &rows.column;
  for (Axis& axis : rows.outer) {
    if (axis.source_stride != 0 &&
        std::abs(axis.source_stride) < std::abs(nearest->source_stride)) {
      nearest = &axis;
    }
  }
  if (nearest == &rows.column) {
    return false;
  }
  // Not std::rotate, whose instance would have external linkage.
  for (; nearest + 1 != rows.outer.end(); ++nearest) {
    std::swap(nearest[0], nearest[1]);
  }
  return true;
}

// Runs `kernel` with the columns cut into strips of `width` up to twice that, each of which goes
// through the innermost outer axis while its cache lines are still at hand.
template <class Kernel>
void in_strips(Rows rows, int64_t width, const Kernel& kernel) {
  const Axis column = rows.column;
  const int64_t strips = column.length / width;
  if (strips <= 1) {
    kernel(rows);
    return;
  }
  const int64_t covered = (strips - 1) * width;
  Rows last = rows;
  last.source += covered * column.source_stride;
  last.target += covered * column.target_stride;
  last.column.length -= covered;

  const Axis across = rows.outer.pop_back();
  rows.outer.push_back({strips - 1, width * column.source_stride, width * column.target_stride});
  rows.outer.push_back(across);
  rows.column.length = width;
  kernel(rows);
  kernel(last);
}

}  // namespace
}  // namespace cann_ops::cpu::CANN_OPS_ISA
