#include "cpu/parallel.h"

#include <ATen/Version.h>

#include <cstdlib>
#include <cstring>
#include <optional>

#include "cpu/threads.h"

namespace cann_ops::cpu {
namespace {

struct Choice {
  const char* instruction_set;
  Kernels kernels;
};

// Following torch's choice lets ATEN_CPU_CAPABILITY=default select the baseline.
const Choice& kernel() {
  static const Choice chosen = []() -> Choice {
#if defined(__x86_64__)
    const std::string capability = at::get_cpu_capability();
    if (capability == "AVX512" && __builtin_cpu_supports("avx512vbmi")) {
      static const Kernels narrower = avx2::kernels();
      Kernels wider = narrower;
      wider.copy = [](const char* source, char* target, Axes axes) {
        if (!avx512::try_spread(source, target, axes)) {
          narrower.copy(source, target, axes);
        }
      };
      return {"AVX2 and AVX-512", wider};
    }
    if (capability.rfind("AVX", 0) == 0) {
      return {"AVX2", avx2::kernels()};
    }
    return {"SSE2", baseline::kernels()};
#elif defined(__aarch64__)
    return {"NEON", baseline::kernels()};
#else
    return {"portable", baseline::kernels()};
#endif
  }();
  return chosen;
}

// Each thread should write long stretches. Of the axes that allow it, this is the outermost that
// shares out evenly and has long stretches in the source too, or else evenly, or else the longest.
size_t axis_to_share(const Axes& axes, int64_t threads) {
  const auto is_long = [=](int64_t length, int64_t stride) {
    return count_steps(length, threads) * std::abs(stride) >= 2048;
  };
  std::optional<size_t> even;
  size_t longest = 0;
  for (size_t dim = 0; dim < axes.size(); ++dim) {
    const auto [length, source_stride, target_stride] = axes[dim];
    if (!is_long(length, target_stride)) {
      continue;
    }
    if (length % threads == 0 || length >= 8 * threads) {
      if (is_long(length, source_stride)) {
        return dim;
      }
      even = even.value_or(dim);
    }
    longest = length > axes[longest].length ? dim : longest;
  }
  return even.value_or(longest);
}

// Calls work(dim, begin, end) on parts of one axis.
template <class Work>
void share_an_axis(const Axes& axes, const Work& work) {
  const int64_t bytes = total_bytes(axes);
  // Long runs move several times as fast as short ones.
  const int64_t grain_bytes = axes.back().length < 64 ? kGrainBytes : 2 * kGrainBytes;
  if (bytes < 2 * grain_bytes) {
    return work(0, 0, axes[0].length);
  }
  const size_t dim = axis_to_share(axes, std::min(thread_count(), bytes / grain_bytes));
  const int64_t grain = grain_bytes / (bytes / axes[dim].length);
  share_out(axes[dim].length, grain, [&](int64_t begin, int64_t end) { work(dim, begin, end); });
}

Move part_of(Move copy, size_t dim, int64_t begin, int64_t end) {
  copy.axes[dim].length = end - begin;
  copy.source_offset += begin * copy.axes[dim].source_stride;
  copy.target_offset += begin * copy.axes[dim].target_stride;
  return copy;
}

bool has_long_slices(const Move& slice) {
  return total_bytes(slice.axes) >= 4 * kWorthPlanning &&
         slice.axes.end()[-2].length * slice.axes.back().length >= 64;
}

// Whether the indexed axis can be the innermost loop: only the run lies inside it in the target, or
// it is short and innermost in the source, or everything stays in cache anyway.
bool picks_runs(const Move& slice, const Axis& indexed) {
  return slice.axes.size() == 1 || slice.axes.end()[-2].target_stride > indexed.target_stride ||
         (indexed.length <= 32 && indexed.source_stride == slice.axes.back().length) ||
         (!has_long_slices(slice) && total_bytes(slice.axes) * indexed.length <= 2 * kGrainBytes);
}

}  // namespace

Converter converter(Number from, Number to) { return kernel().kernels.converter(from, to); }

uint16_t greatest(const char* words, int64_t count, uint16_t mask) {
  return kernel().kernels.greatest(words, count, mask);
}

const char* instruction_set() { return kernel().instruction_set; }

void move_here(const void* source, void* target, const Move& copy) {
  kernel().kernels.copy(static_cast<const char*>(source) + copy.source_offset,
                        static_cast<char*>(target) + copy.target_offset, copy.axes);
}

void parallel_move(const void* source, void* target, const Move& copy) {
  share_an_axis(copy.axes, [&](size_t dim, int64_t begin, int64_t end) {
    move_here(source, target, part_of(copy, dim, begin, end));
  });
}

bool is_quick_to_pick(const Move& slice, const Axis& indexed) {
  return picks_runs(slice, indexed) || has_long_slices(slice);
}

void parallel_pick(const void* source, void* target, const Move& slice, const Axis& indexed,
                   const int64_t* indices) {
  if (!picks_runs(slice, indexed)) {
    const int64_t grain = kGrainBytes / total_bytes(slice.axes);
    return share_out(indexed.length, grain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        move_here(static_cast<const char*>(source) + indices[i] * indexed.source_stride,
                  static_cast<char*>(target) + i * indexed.target_stride, slice);
      }
    });
  }
  Move whole = slice;
  const size_t place = whole.axes.size() - 1;
  whole.axes.push_back(std::exchange(whole.axes.back(), indexed));
  share_an_axis(whole.axes, [&](size_t dim, int64_t begin, int64_t end) {
    const Move part = part_of(whole, dim, begin, end);
    const int64_t offset = dim == place ? whole.source_offset : part.source_offset;
    kernel().kernels.pick(static_cast<const char*>(source) + offset,
                          static_cast<char*>(target) + part.target_offset, part.axes,
                          indices + (dim == place ? begin : 0));
  });
}

void parallel_zero(void* target, int64_t bytes) {
  share_out(bytes, 4 * kGrainBytes, [&](int64_t begin, int64_t end) {
    std::memset(static_cast<char*>(target) + begin, 0, end - begin);
  });
}

}  // namespace cann_ops::cpu
