#include "cpu/pages.h"

#include <sys/mman.h>
#include <unistd.h>

namespace cann_ops::cpu {

void ask_for_huge_pages([[maybe_unused]] const void* block, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = uintptr_t{2} << 20;
  const auto address = reinterpret_cast<uintptr_t>(block);
  // A block on the heap is left alone, since the advice would outlive it.
  if (bytes >= kHugeBytes && address > reinterpret_cast<uintptr_t>(sbrk(0))) {
    const uintptr_t skipped = -address % kHugePage;
    madvise(static_cast<char*>(const_cast<void*>(block)) + skipped,
            (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
}

}  // namespace cann_ops::cpu
