// Takes runs by a list of indices. The column is the indexed axis.
#pragma once

#include "cpu/kernels/runs.h"
#include "cpu/kernels/shuffle.h"

namespace cann_ops::cpu::CANN_OPS_ISA {
namespace {  // see entry.h

template <class Move>
__attribute__((noinline)) void pick_each(const Rows& rows, const int64_t* indices,
                                         const Move move) {
  const Axis column = rows.column;
  for_each_row(rows, [=](const char* source, char* target) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < column.length; ++i) {
      move(source + indices[i] * column.source_stride, target + i * column.target_stride);
    }
  });
}

// Four rows at a time share the work of reading an index.
template <class Move>
void pick_in_bands(Rows rows, const int64_t* indices, const Move move) {
  constexpr int64_t kBand = 4;
  const Axis across = innermost(rows.outer);
  if (const int64_t bands = across.length / kBand; bands > 0) {
    rows.outer.back() = {bands, kBand * across.source_stride, kBand * across.target_stride};
    pick_each(rows, indices, [=](const char* source, char* target) {
      for (int64_t row = 0; row < kBand; ++row) {
        move(source + row * across.source_stride, target + row * across.target_stride);
      }
    });
    rows.source += bands * rows.outer.back().source_stride;
    rows.target += bands * rows.outer.back().target_stride;
    rows.outer.back() = {across.length % kBand, across.source_stride, across.target_stride};
  }
  pick_each(rows, indices, move);
}

// No hardware foresees the jumps, so each run asks for a later one's lines.
__attribute__((noinline)) inline void pick_lines(const Rows& rows, const int64_t* indices,
                                                 int64_t run) {
  constexpr int64_t kDistance = 1024;
  const Axis column = rows.column;
  const int64_t ahead = (kDistance + run - 1) / run;
  for_each_row(rows, [=](const char* source, char* target) {
    for (int64_t i = 0; i < column.length; ++i) {
      const int64_t jump = indices[std::min(i + ahead, column.length - 1)] - indices[i];
      const LineMove<Lookahead> move{run,
                                     {jump * column.source_stride, ahead * column.target_stride}};
      move(source + indices[i] * column.source_stride, target + i * column.target_stride);
    }
  });
}

// A list whose runs fit in a lane together, such as the channels of a pixel, is a unit to shuffle.
template <bool Available = kHasLookup>
bool try_pick_by_shuffle(Rows rows, const int64_t* indices, int64_t run) {
  if constexpr (Available) {
    const int64_t unit_bytes = rows.column.length * run;
    if (unit_bytes > kLaneBytes || rows.outer.empty() || rows.column.target_stride != run) {
      return false;
    }
    LaneSources unit{};
    for (int64_t i = 0; i < unit_bytes; ++i) {
      unit[i] = indices[i / run] * rows.column.source_stride + i % run;
    }
    rows.column = rows.outer.pop_back();
    if (const auto shuffle = plan_units(unit, unit_bytes, rows.column)) {
      shuffle_rows(rows, *shuffle);
      return true;
    }
  }
  return false;
}

inline void pick_runs(const Rows& rows, const int64_t* indices, int64_t run) {
  if (run >= kLibraryRun) {
    pick_each(rows, indices, LibraryMove{run});
  } else if (run > 2 * kCacheLine) {
    pick_lines(rows, indices, run);
  } else if (run > kCacheLine) {
    pick_each(rows, indices, OverlappingMove<kCacheLine>{run});
  } else if (run > kLaneBytes) {
    with_short_move(run, [&](auto move) { pick_each(rows, indices, move); });
  } else if (!try_pick_by_shuffle(rows, indices, run)) {
    with_short_move(run, [&](auto move) { pick_in_bands(rows, indices, move); });
  }
}

}  // namespace
}  // namespace cann_ops::cpu::CANN_OPS_ISA
