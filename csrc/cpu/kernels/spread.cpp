// Writes short runs that have gaps between them, a vector at a time. That takes a store that skips
// single bytes, which only AVX-512 has: to load the gaps and store them again would race with
// whoever owns them.
#include <immintrin.h>

#include "cpu/kernels/entry.h"
#include "cpu/kernels/rows.h"

namespace cann_ops::cpu::avx512 {
namespace {

constexpr int64_t kBytes = 64;

// With fewer runs in a vector, storing them one by one is as quick.
constexpr int64_t kFewestRuns = 4;

uint64_t bits(int64_t first, int64_t count) {
  return count <= 0 || first >= kBytes
             ? 0
             : ~uint64_t{0} >> (kBytes - std::min(count, kBytes)) << first;
}

// One store, from two vectors of the source. The loads are masked to the span of its runs.
struct Step {
  __m512i table;
  __mmask64 low;
  __mmask64 high;
  __mmask64 written = 0;
  int64_t lowest;

  Step(const Axis& column, int64_t run, int64_t count)
      : lowest(std::min<int64_t>((count - 1) * column.source_stride, 0)) {
    alignas(kBytes) uint8_t sources[kBytes] = {};
    for (int64_t i = 0; i < count; ++i) {
      written |= bits(i * column.target_stride, run);
      for (int64_t byte = 0; byte < run; ++byte) {
        sources[i * column.target_stride + byte] = i * column.source_stride - lowest + byte;
      }
    }
    table = _mm512_load_si512(sources);
    const int64_t span = (count - 1) * std::abs(column.source_stride) + run;
    low = bits(0, span);
    high = bits(0, span - kBytes);
  }

  template <bool TwoLoads>
  CANN_OPS_INLINE void move(const char* source, char* target) const {
    const __m512i first = _mm512_maskz_loadu_epi8(low, source + lowest);
    if constexpr (TwoLoads) {
      const __m512i second = _mm512_maskz_loadu_epi8(high, source + lowest + kBytes);
      _mm512_mask_storeu_epi8(target, written, _mm512_permutex2var_epi8(first, table, second));
    } else {
      _mm512_mask_storeu_epi8(target, written,
                              _mm512_maskz_permutexvar_epi8(written, table, first));
    }
  }
};

// The last step of a row steps back, and overlaps the one before.
template <bool TwoLoads>
void spread_rows(const Rows& rows, const Step step, int64_t count) {
  const Axis column = rows.column;
  const int64_t last = column.length - count;
  for_each_row(rows, [=](const char* source, char* target) {
    for (int64_t i = 0; i < last; i += count) {
      step.move<TwoLoads>(source + i * column.source_stride, target + i * column.target_stride);
    }
    step.move<TwoLoads>(source + last * column.source_stride, target + last * column.target_stride);
  });
}

}  // namespace

bool try_spread(const char* source, char* target, Axes axes) {
  if (axes.size() < 2 || total_bytes(axes) < kWorthPlanning) {
    return false;
  }
  const int64_t run = axes.pop_back().length;
  const Axis column = axes.pop_back();
  if (column.target_stride <= run || column.target_stride > kBytes) {
    return false;
  }
  const int64_t in_target = (kBytes - run) / column.target_stride + 1;
  const int64_t in_source =
      (2 * kBytes - run) / std::max<int64_t>(std::abs(column.source_stride), 1) + 1;
  const int64_t count = std::min(std::min(in_target, in_source), column.length);
  if (count < kFewestRuns) {
    return false;
  }
  const Step step(column, run, count);
  if (step.high == 0) {
    spread_rows<false>({source, target, axes, column}, step, count);
  } else {
    spread_rows<true>({source, target, axes, column}, step, count);
  }
  return true;
}

}  // namespace cann_ops::cpu::avx512
