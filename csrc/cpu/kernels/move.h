// Moves one run of bytes at a time. It serves any strides.
#pragma once

#include "cpu/kernels/rows.h"

namespace cann_ops::cpu::CANN_OPS_ISA {

template <int64_t Bytes>
struct ExactMove {
  CANN_OPS_INLINE void operator()(const char* source, char* target) const {
    std::memcpy(target, source, Bytes);
  }
};

// Two overlapping moves cover any run from Bytes to twice that.
template <int64_t Bytes>
struct OverlappingMove {
  int64_t run;
  CANN_OPS_INLINE void operator()(const char* source, char* target) const {
    std::memcpy(target, source, Bytes);
    std::memcpy(target + run - Bytes, source + run - Bytes, Bytes);
  }
};

// Hardware prefetchers lose the trail between runs, so this asks for a later run as it goes.
struct LineMove {
  int64_t run;
  int64_t ahead;
  CANN_OPS_INLINE void operator()(const char* source, char* target) const {
    for (int64_t done = 0; done < run - kCacheLine; done += kCacheLine) {
      __builtin_prefetch(source + done + ahead);
      move_line(source + done, target + done);
    }
    __builtin_prefetch(source + run - 1 + ahead);
    move_line(source + run - kCacheLine, target + run - kCacheLine);
  }
  static CANN_OPS_INLINE void move_line(const char* source, char* target) {
    for (int64_t done = 0; done < kCacheLine; done += kVectorBytes) {
      store(target + done, load<Vector>(source + done));
    }
  }
};

struct LibraryMove {
  int64_t run;
  CANN_OPS_INLINE void operator()(const char* source, char* target) const {
    std::memcpy(target, source, run);
  }
};

template <class Move>
__attribute__((noinline)) void move_each(const Rows& rows, const Move move) {
  const Axis column = rows.column;
  for_each_row(rows, [=](const char* source, char* target) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < column.length; ++i) {
      move(source + i * column.source_stride, target + i * column.target_stride);
    }
  });
}

template <int64_t Bytes>
void move_short_runs(const Rows& rows, int64_t run) {
  if (run == Bytes) {
    move_each(rows, ExactMove<Bytes>{});
  } else if constexpr (Bytes > 1) {
    if (run > Bytes) {
      move_each(rows, OverlappingMove<Bytes>{run});
    } else {
      move_short_runs<Bytes / 2>(rows, run);
    }
  }
}

inline void move_runs(const Rows& rows, int64_t run) {
  constexpr int64_t kLibraryRun = 8192;
  constexpr int64_t kPrefetchBytes = 2048;
  if (run >= kLibraryRun) {
    move_each(rows, LibraryMove{run});
  } else if (run > kCacheLine) {
    move_each(rows, LineMove{run, (kPrefetchBytes / run + 1) * rows.column.source_stride});
  } else {
    move_short_runs<kCacheLine / 2>(rows, run);
  }
}

}  // namespace cann_ops::cpu::CANN_OPS_ISA
