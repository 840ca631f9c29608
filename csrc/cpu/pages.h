// Huge pages for large results. Faulting fresh memory in by 4 KiB takes longer than the copy.
#pragma once

#include <cstdint>

namespace cann_ops::cpu {

// From here on, glibc maps fresh memory for a block, and unmaps it when it is freed. It recycles
// smaller blocks, which then have their pages already.
constexpr int64_t kHugeBytes = int64_t{32} << 20;

// For a block that is about to be written whole, so that it takes no more memory than it would.
void ask_for_huge_pages(const void* block, int64_t bytes);

}  // namespace cann_ops::cpu
