#pragma once

#include "ops/op.h"

namespace cann_ops {

struct Flip : ReadOp<at::IntArrayRef> {
  static constexpr const char* kName = "cann::flip";
  static constexpr const char* kNode = "CannFlipBackward";
  static constexpr const char* kSchema = "cann::flip(Tensor self, int[] dims) -> Tensor";

  template <class Int>
  static Window<Int> window(c10::ArrayRef<Int> sizes, at::IntArrayRef dims) {
    Window<Int> window = checked_whole_window(kName, sizes);
    // As in aclnnFlip and torch.flip, a scalar takes the dims of a vector.
    const auto rank = std::max<int64_t>(sizes.size(), 1);
    for (const int64_t dim : checked_axes(kName, "dims", dims, rank)) {
      if (!sizes.empty()) {
        window[dim] = reversed_range(sizes[dim]);
      }
    }
    return window;
  }

  static at::Tensor gradient(const at::Tensor& grad, c10::SymIntArrayRef /*sizes*/,
                             at::IntArrayRef dims) {
    return handle<Flip>().call(grad, dims);
  }
};

}  // namespace cann_ops
