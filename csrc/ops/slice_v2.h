#pragma once

#include "ops/strided_slice.h"

namespace cann_ops {

// A strided slice under aclnnSliceV2's contract: positive steps only.
struct SliceV2 : StridedSlice {
  static constexpr const char* kName = "cann::slice_v2";
  static constexpr const char* kNode = "CannSliceV2Backward";
  static constexpr const char* kSchema =
      "cann::slice_v2(Tensor self, SymInt[] starts, "
      "SymInt[] ends, int[] axes, SymInt[] steps) -> Tensor";

  template <class Int>
  static Window<Int> window(c10::ArrayRef<Int> sizes, c10::SymIntArrayRef starts,
                            c10::SymIntArrayRef ends, at::IntArrayRef axes,
                            c10::SymIntArrayRef steps) {
    const auto positive_step = [](size_t index, const c10::SymInt& step) {
      TORCH_SYM_CHECK(step.sym_gt(0), kName, ": steps must be positive, but got steps[", index,
                      "] = ", shown(step),
                      step < 0 ? "; cann::strided_slice takes negative steps" : "");
    };
    return slice_window(kName, sizes, starts, ends, axes, steps, positive_step);
  }
};

}  // namespace cann_ops
