#include "cpu/parallel.h"

#include <ATen/Version.h>

#include <cstring>

#include "cpu/kernels/entry.h"
#include "cpu/threads.h"

namespace cann_ops::cpu {
namespace {

// The least work, in bytes of output, that repays waking a thread.
constexpr int64_t kGrainBytes = 32 * int64_t{1024};

struct Choice {
  const char* instruction_set;
  Kernel copy;
};

// Following torch's choice lets ATEN_CPU_CAPABILITY=default select the baseline.
const Choice& kernel() {
  static const Choice chosen = []() -> Choice {
#if defined(__x86_64__)
    const std::string capability = at::get_cpu_capability();
    if (capability == "AVX512" && __builtin_cpu_supports("avx512vbmi")) {
      return {"AVX2 and AVX-512", [](const char* source, char* target, Axes axes) {
                if (!avx512::try_spread(source, target, axes)) {
                  avx2::copy(source, target, axes);
                }
              }};
    }
    if (capability.rfind("AVX", 0) == 0) {
      return {"AVX2", avx2::copy};
    }
    return {"SSE2", baseline::copy};
#elif defined(__aarch64__)
    return {"NEON", baseline::copy};
#else
    return {"portable", baseline::copy};
#endif
  }();
  return chosen;
}

// The outermost axis that shares out evenly, so that each thread writes long stretches.
size_t axis_to_share(const Axes& axes, int64_t threads) {
  size_t longest = 0;
  for (size_t dim = 0; dim < axes.size(); ++dim) {
    if (axes[dim].length % threads == 0 || axes[dim].length >= 8 * threads) {
      return dim;
    }
    longest = axes[dim].length > axes[longest].length ? dim : longest;
  }
  return longest;
}

}  // namespace

const char* instruction_set() { return kernel().instruction_set; }

void move_here(const void* source, void* target, const Move& copy) {
  kernel().copy(static_cast<const char*>(source) + copy.source_offset,
                static_cast<char*>(target) + copy.target_offset, copy.axes);
}

void parallel_move(const void* source, void* target, const Move& copy) {
  const int64_t bytes = total_bytes(copy.axes);
  // Long runs move several times as fast as short ones.
  const int64_t grain_bytes = copy.axes.back().length < 64 ? kGrainBytes : 4 * kGrainBytes;
  if (bytes < 2 * grain_bytes) {
    return move_here(source, target, copy);
  }
  const size_t dim = axis_to_share(copy.axes, thread_count());
  const Axis& shared = copy.axes[dim];
  const int64_t grain = grain_bytes / (bytes / shared.length);
  share_out(shared.length, grain, [&](int64_t begin, int64_t end) {
    Move part = copy;
    part.axes[dim].length = end - begin;
    part.source_offset += begin * shared.source_stride;
    part.target_offset += begin * shared.target_stride;
    move_here(source, target, part);
  });
}

void parallel_zero(void* target, int64_t bytes) {
  share_out(bytes, 4 * kGrainBytes, [&](int64_t begin, int64_t end) {
    std::memset(static_cast<char*>(target) + begin, 0, end - begin);
  });
}

}  // namespace cann_ops::cpu
