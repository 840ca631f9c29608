// For the shortcut, which has checked the arguments: a flip and a copy_ in one pass, on the CPU.
#include <torch/library.h>

#include "device/cpu.h"

namespace cann_ops {
namespace {

void copy_flipped(const at::Tensor& target, const at::Tensor& value, at::IntArrayRef dims) {
  Window<int64_t> window = whole_window(value.sizes());
  for (const int64_t dim : dims) {
    window[dim] = reversed_range(window[dim].size);
  }
  target.unsafeGetTensorImpl()->bump_version();
  Cpu::move(value, through(window, view_of(value)), target, view_of(target));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(cann_internal, library) {
  library.def("copy_flipped(Tensor(a!) target, Tensor value, int[] dims) -> ()", copy_flipped);
}

}  // namespace cann_ops
