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

// Few enough cache lines that they stay in the first-level cache.
int64_t strip_width(int64_t stride) {
  constexpr int64_t kLines = 64;
  return kLines * kCacheLine / std::min(std::abs(stride), kCacheLine);
}

template <bool Available = kHasLookup>
bool try_shuffle(const char* source, char* target, Axes axes) {
  if constexpr (Available) {
    if (const auto shuffle = plan_shuffle(axes)) {
      Rows rows = rows_along_last(source, target, axes);
      const int64_t width =
          bring_neighbours_together(rows) ? strip_width(rows.column.source_stride) : INT64_MAX;
      in_strips(rows, width, [&](const Rows& strip) { shuffle_rows(strip, *shuffle); });
      return true;
    }
  }
  return false;
}

bool try_transpose(Rows rows, int64_t run) {
  if (!bring_neighbours_together(rows) || !can_transpose(rows, run)) {
    return false;
  }
  in_strips(rows, strip_width(rows.column.source_stride),
            [&](const Rows& strip) { transpose_rows(strip, run); });
  return true;
}

// How many lines at this stride the first-level cache holds: 8 in each of the sets that they reach.
int64_t lines_held(const Axis& axis) {
  const auto alignment = [](int64_t stride) { return stride & -stride; };
  const int64_t period = std::max(alignment(axis.source_stride), alignment(axis.target_stride));
  return 8 * int64_t{4096} / std::clamp<int64_t>(period, kCacheLine, 4096);
}

// The innermost loop should be long, and its lines should not evict one another. Where the column
// fails on either count, another axis takes its place.
void move_short_runs(Rows rows, int64_t run) {
  const auto cost = [run](const Axis& axis) {
    const bool evicts = lines_held(axis) <= 32 && axis.length > lines_held(axis);
    const bool scatters = std::abs(axis.target_stride) >= kCacheLine;
    return (evicts ? 16 : 0) + (scatters ? 6 : 0) + 31 / (axis.length * ((run + 3) / 4));
  };
  const auto move = [&](const Rows& strip) { move_runs(strip, run); };
  const bool has_neighbours = bring_neighbours_together(rows);
  Axis* best = &rows.column;
  for (size_t back = 1; back <= 3 && back <= rows.outer.size(); ++back) {
    Axis* const axis = rows.outer.end() - back;
    best = cost(*axis) + 1 < cost(*best) ? axis : best;
  }
  if (best != &rows.column) {
    std::swap(*best, rows.outer.back());
    std::swap(rows.column, rows.outer.back());
    const int64_t stride =
        std::max(std::abs(rows.column.source_stride), std::abs(rows.column.target_stride));
    const int64_t held = std::max<int64_t>(lines_held(rows.column) / 2, 16);
    in_strips(rows, stride < kCacheLine ? 4 * strip_width(stride) : held, move);
  } else if (has_neighbours) {
    in_strips(rows, strip_width(rows.column.source_stride), move);
  } else {
    move(rows);
  }
}

void copy(const char* source, char* target, Axes axes) {
  Axes without_run = axes;
  const int64_t run = without_run.pop_back().length;
  const Rows rows = rows_along_last(source, target, without_run);
  // A shuffle would need a load for each run.
  const bool is_scattered =
      std::abs(rows.column.source_stride) >= kLaneBytes && rows.column.length * run > kLaneBytes;
  if (total_bytes(axes) < kWorthPlanning || run >= kCacheLine) {
    move_runs(rows, run);
  } else if (can_stretch(rows, run) && !(can_repeat(rows, run) && rows.column.length * run > 64)) {
    stretch_rows(rows, run);
  } else if (can_repeat(rows, run)) {
    repeat_runs(rows, run);
  } else if (!try_transpose(rows, run) && (is_scattered || !try_shuffle(source, target, axes))) {
    move_short_runs(rows, run);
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
