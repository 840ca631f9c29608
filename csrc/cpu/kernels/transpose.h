// Transposes square blocks in registers, for a source that is contiguous across the rows.
#pragma once

#include <array>

#include "cpu/kernels/rows.h"

namespace cann_ops::cpu::CANN_OPS_ISA {
namespace {  // see entry.h

// Each lane of V takes one block; the blocks lie side by side in the target.
template <int64_t Width, class V>
CANN_OPS_INLINE void transpose_block(const char* source, int64_t source_stride, char* target,
                                     int64_t target_stride) {
  constexpr int64_t kSide = kLaneBytes / Width;
  constexpr int64_t kRowsAhead = std::max<int64_t>(kSide, 8);
  constexpr auto kBytes = std::make_index_sequence<sizeof(V)>{};
  std::array<V, kSide> lines;
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSide; ++i) {
    lines[i] = load_lanes<V>(source + i * source_stride, kSide * source_stride);
  }
  // log2(side) perfect shuffles of the lines are a transposition.
#pragma GCC unroll 4
  for (int64_t round = 1; round < kSide; round *= 2) {
    const std::array<V, kSide> before = lines;
#pragma GCC unroll 8
    for (int64_t i = 0; i < kSide / 2; ++i) {
      lines[2 * i] = interleave<Width, 0>(before[i], before[i + kSide / 2], kBytes);
      lines[2 * i + 1] = interleave<Width, 1>(before[i], before[i + kSide / 2], kBytes);
    }
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSide; ++i) {
    __builtin_prefetch(target + (i + kRowsAhead) * target_stride, /*for writing*/ 1);
    store(target + i * target_stride, lines[i]);
  }
}

// At an edge the last block steps back and overlaps the one before.
template <int64_t Width, class V>
__attribute__((noinline)) void transpose_planes(Rows rows) {
  constexpr int64_t kBlockRows = kLaneBytes / Width;
  constexpr int64_t kBlockColumns = sizeof(V) / Width;
  Axis across = rows.outer.pop_back();
  if (across.source_stride < 0) {
    rows.source += (across.length - 1) * across.source_stride;
    rows.target += (across.length - 1) * across.target_stride;
    across.target_stride = -across.target_stride;
  }
  const Axis column = rows.column;
  // Source lines that are a multiple of 1 KiB apart share a few cache sets, and evict one another.
  // Several blocks are then taken from each line before going on.
  const int64_t band_rows =
      column.source_stride % 1024 == 0 ? std::max<int64_t>(kBlockRows, 8) : kBlockRows;
  for_each_row(rows, [=](const char* source, char* target) {
    for (int64_t band = 0; band < across.length; band += band_rows) {
      const int64_t band_end = std::min(band + band_rows, across.length);
      for (int64_t next = 0; next < column.length; next += kBlockColumns) {
        const int64_t first = std::min(next, column.length - kBlockColumns);
        for (int64_t next_row = band; next_row < band_end; next_row += kBlockRows) {
          const int64_t row = std::min(next_row, across.length - kBlockRows);
          transpose_block<Width, V>(
              source + row * Width + first * column.source_stride, column.source_stride,
              target + row * across.target_stride + first * Width, across.target_stride);
        }
      }
    }
  });
}

inline bool can_transpose(const Rows& rows, int64_t run) {
  const Axis across = innermost(rows.outer);
  // Blocks of two by two save too little to repay a narrow plane.
  const int64_t least_bytes = run == 8 ? kCacheLine : kLaneBytes;
  return run < kLaneBytes && kLaneBytes % run == 0 && std::abs(across.source_stride) == run &&
         rows.column.target_stride == run &&
         std::min(across.length, rows.column.length) * run >= least_bytes;
}

template <int64_t Width = 1>
void transpose_rows(const Rows& rows, int64_t run) {
  if (run > Width) {
    if constexpr (2 * Width < kLaneBytes) {
      transpose_rows<2 * Width>(rows, run);
    }
  } else if (rows.column.length * Width >= kVectorBytes) {
    transpose_planes<Width, Vector>(rows);
  } else {
    transpose_planes<Width, Lane>(rows);
  }
}

}  // namespace
}  // namespace cann_ops::cpu::CANN_OPS_ISA
