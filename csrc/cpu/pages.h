// Huge pages for large results. Faulting fresh memory in by 4 KiB takes longer than the copy.
#pragma once

#include <cstdint>

namespace cann_ops::cpu {

// Whether a block is large enough, and this process may have them.
bool gets_huge_pages(int64_t bytes);

// For a block that is about to be written whole, so that it takes no more memory than it would.
void ask_for_huge_pages(const void* block, int64_t bytes);

}  // namespace cann_ops::cpu
