// Moves one run of bytes at a time. It serves any strides.
#pragma once

#include "cpu/kernels/rows.h"

namespace cann_ops::cpu::CANN_OPS_ISA {
namespace {  // see entry.h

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

// For runs above a cache line. All stores but the first and last are aligned.
template <class Ahead>
struct LineMove {
  int64_t run;
  Ahead ahead;
  CANN_OPS_INLINE void operator()(const char* source, char* target) const {
    auto done = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(target) % kVectorBytes);
    store(target, load<Vector>(source));
    for (; done < run - kCacheLine; done += kCacheLine) {
      move_line(source + done, target + done);
    }
    move_line(source + run - kCacheLine, target + run - kCacheLine);
  }
  CANN_OPS_INLINE void move_line(const char* source, char* target) const {
    ahead.prefetch(source, target);
    for (int64_t done = 0; done < kCacheLine; done += kVectorBytes) {
      store(target + done, load<Vector>(source + done));
    }
  }
};

// The C library picks the best way to copy for each processor, which repays its call from here. On
// AMD that way is several times slower if the two addresses are not aligned alike.
constexpr int64_t kLibraryRun = 8192;
struct LibraryMove {
  int64_t run;
  void operator()(const char* source, char* target) const {
    if ((reinterpret_cast<uintptr_t>(target) - reinterpret_cast<uintptr_t>(source)) % 32 == 0) {
      std::memcpy(target, source, run);
    } else {
      LineMove<NoLookahead>{run, {}}(source, target);
    }
  }
};

template <class Move>
__attribute__((noinline)) void move_each(const Rows& rows, const Move move) {
  const Axis column = rows.column;
  // A stride prefetcher follows each load instruction, and unrolling would stretch a long stride.
  constexpr int64_t kLongColumn = 256;
  if (std::abs(column.source_stride) > kCacheLine && column.length > kLongColumn) {
    for_each_row(rows, [=](const char* source, char* target) {
#pragma GCC unroll 1
      for (int64_t i = 0; i < column.length; ++i) {
        move(source + i * column.source_stride, target + i * column.target_stride);
      }
    });
    return;
  }
  for_each_row(rows, [=](const char* source, char* target) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < column.length; ++i) {
      move(source + i * column.source_stride, target + i * column.target_stride);
    }
  });
}

// Gives `use` the move for a run of up to a cache line.
template <int64_t Bytes = kCacheLine / 2, class Use>
void with_short_move(int64_t run, const Use& use) {
  if (run == Bytes) {
    use(ExactMove<Bytes>{});
  } else if constexpr (Bytes > 1) {
    if (run > Bytes) {
      use(OverlappingMove<Bytes>{run});
    } else {
      with_short_move<Bytes / 2>(run, use);
    }
  }
}

// Whether each row is one run, repeated without gaps, as in an expanded tensor.
inline bool can_repeat(const Rows& rows, int64_t run) {
  return rows.column.source_stride == 0 && rows.column.target_stride == run &&
         // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a run is never empty
         kLaneBytes % run == 0 && rows.column.length * run >= kLaneBytes;
}

template <class Word, class... Wider>
__attribute__((noinline)) void repeat_words(const Rows& rows, int64_t run) {
  if constexpr (sizeof...(Wider) > 0) {
    if (run > static_cast<int64_t>(sizeof(Word))) {
      return repeat_words<Wider...>(rows, run);
    }
  }
  const int64_t last = rows.column.length * run - kVectorBytes;
  if (last < 0) {
    return for_each_row(rows, [=](const char* source, char* target) {
      const Vector repeated = broadcast<Word>(source);
      std::memcpy(target, &repeated, kLaneBytes);
      std::memcpy(target + last + kVectorBytes - kLaneBytes, &repeated, kLaneBytes);
    });
  }
  for_each_row(rows, [=](const char* source, char* target) {
    const Vector repeated = broadcast<Word>(source);
#pragma GCC unroll 4
    for (int64_t done = 0; done < last; done += kVectorBytes) {
      store(target + done, repeated);
    }
    store(target + last, repeated);
  });
}

inline void repeat_runs(const Rows& rows, int64_t run) {
  repeat_words<uint8_t, uint16_t, uint32_t, uint64_t, Lane>(rows, run);
}

inline void move_runs(const Rows& rows, int64_t run) {
  if (run >= kLibraryRun) {
    move_each(rows, LibraryMove{run});
  } else if (run > kCacheLine && run < 16 * kCacheLine && hardware_keeps_up()) {
    move_each(rows, LineMove<NoLookahead>{run, {}});
  } else if (run > kCacheLine) {
    const Rows upwards = rows.column.source_stride < 0 ? turned_around(rows) : rows;
    Lookahead ahead = Lookahead::along(upwards, run);
    // The hardware follows short forward strides, and a prefetch past a row's end is wasted.
    constexpr int64_t kFollowedStride = 2048;
    if (upwards.column.source_stride > 0 && upwards.column.source_stride < kFollowedStride) {
      ahead.source = 0;
    }
    move_each(upwards, LineMove<Lookahead>{run, ahead});
  } else {
    with_short_move(run, [&](auto move) { move_each(rows, move); });
  }
}

}  // namespace
}  // namespace cann_ops::cpu::CANN_OPS_ISA
