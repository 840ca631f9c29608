#include "cpu/pages.h"

#ifdef __linux__
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <fstream>
#include <string>
#endif

namespace cann_ops::cpu {

#ifdef __linux__

bool gets_huge_pages(int64_t bytes) {
  // From here on, glibc maps fresh memory for a block, and unmaps it when it is freed. It recycles
  // smaller blocks, which then have their pages already.
  constexpr int64_t kHugeBytes = int64_t{32} << 20;
  if (bytes < kHugeBytes) {
    return false;
  }
  static const bool kernel_has_them = [] {
    std::ifstream file("/sys/kernel/mm/transparent_hugepage/enabled");
    std::string modes;
    return std::getline(file, modes) && modes.find("[never]") == std::string::npos;
  }();
  return kernel_has_them && prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) != 1;
}

void ask_for_huge_pages(const void* block, int64_t bytes) {
  constexpr uintptr_t kHugePage = uintptr_t{2} << 20;
  const auto address = reinterpret_cast<uintptr_t>(block);
  // A block on the heap is left alone, since the advice would outlive it.
  if (gets_huge_pages(bytes) && address > reinterpret_cast<uintptr_t>(sbrk(0))) {
    const uintptr_t skipped = -address % kHugePage;
    madvise(static_cast<char*>(const_cast<void*>(block)) + skipped,
            (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
}

#else

bool gets_huge_pages(int64_t /*bytes*/) { return false; }
void ask_for_huge_pages(const void* /*block*/, int64_t /*bytes*/) {}

#endif

}  // namespace cann_ops::cpu
