// Chooses a kernel from the width of the run and the pattern of the innermost strides.
#include "cpu/kernels/convert.h"
#include "cpu/kernels/entry.h"
#include "cpu/kernels/pick.h"
#include "cpu/kernels/runs.h"
#include "cpu/kernels/shuffle.h"
#include "cpu/kernels/stretch.h"
#include "cpu/kernels/transpose.h"

namespace cann_ops::cpu::CANN_OPS_ISA {
namespace {

Rows rows_along_last(const char* source, char* target, Axes axes) {
  const Axis column = axes.empty() ? kSingle : axes.pop_back();
  return {source, target, axes, column};
}

// Few enough source cache lines that they stay in the first-level cache.
int64_t strip_width(const Rows& rows) {
  constexpr int64_t kLines = 64;
  return kLines * kCacheLine / std::min(std::abs(rows.column.source_stride), kCacheLine);
}

template <class Kernel>
void in_cache_order(Rows rows, const Kernel& kernel) {
  if (bring_neighbours_together(rows)) {
    in_strips(rows, strip_width(rows), kernel);
  } else {
    kernel(rows);
  }
}

template <bool Available = kHasLookup>
bool try_shuffle(const char* source, char* target, Axes axes) {
  if constexpr (Available) {
    if (const auto shuffle = plan_shuffle(axes)) {
      in_cache_order(rows_along_last(source, target, axes),
                     [&](const Rows& rows) { shuffle_rows(rows, *shuffle); });
      return true;
    }
  }
  return false;
}

bool try_transpose(Rows rows, int64_t run) {
  if (!bring_neighbours_together(rows) || !can_transpose(rows, run)) {
    return false;
  }
  in_strips(rows, strip_width(rows), [&](const Rows& strip) { transpose_rows(strip, run); });
  return true;
}

void copy(const char* source, char* target, Axes axes) {
  Axes without_run = axes;
  const int64_t run = without_run.pop_back().length;
  const Rows rows = rows_along_last(source, target, without_run);
  if (total_bytes(axes) < kWorthPlanning || run >= kCacheLine) {
    move_runs(rows, run);
  } else if (can_stretch(rows, run)) {
    stretch_rows(rows, run);
  } else if (can_repeat(rows, run)) {
    repeat_runs(rows, run);
  } else if (!try_transpose(rows, run) && !try_shuffle(source, target, axes)) {
    in_cache_order(rows, [&](const Rows& strip) { move_runs(strip, run); });
  }
}

uint16_t greatest(const char* words, int64_t count, uint16_t mask) {
  uint16_t found = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto word = static_cast<uint16_t>(load<uint16_t>(words + 2 * i) & mask);
    found = word > found ? word : found;
  }
  return found;
}

void pick(const char* source, char* target, Axes axes, const int64_t* indices) {
  const int64_t run = axes.pop_back().length;
  pick_runs(rows_along_last(source, target, axes), indices, run);
}

}  // namespace

Kernels kernels() { return {copy, pick, greatest, converter_between}; }

}  // namespace cann_ops::cpu::CANN_OPS_ISA
