// Python's slicing, and its gradient. Each is the gradient of the other.
#pragma once

#include "ops/op.h"

namespace cann_ops {

using SliceOp =
    ReadOp<c10::SymIntArrayRef, c10::SymIntArrayRef, at::IntArrayRef, c10::SymIntArrayRef>;

inline auto nonzero_step(const char* op) {
  return [op](size_t index, const c10::SymInt& step) {
    TORCH_SYM_CHECK(step.sym_ne(0), op, ": steps must not be zero, but got steps[", index,
                    "] = ", shown(step));
  };
}

struct StridedSlice : SliceOp {
  static constexpr const char* kName = "cann::strided_slice";
  static constexpr const char* kNode = "CannStridedSliceBackward";
  static constexpr const char* kSchema =
      "cann::strided_slice(Tensor self, SymInt[] starts, "
      "SymInt[] ends, int[] axes, SymInt[] steps) -> Tensor";

  template <class Int>
  static Window<Int> window(c10::ArrayRef<Int> sizes, c10::SymIntArrayRef starts,
                            c10::SymIntArrayRef ends, at::IntArrayRef axes,
                            c10::SymIntArrayRef steps) {
    return slice_window(kName, sizes, starts, ends, axes, steps, nonzero_step(kName));
  }

  static at::Tensor gradient(const at::Tensor& grad, c10::SymIntArrayRef sizes,
                             c10::SymIntArrayRef starts, c10::SymIntArrayRef ends,
                             at::IntArrayRef axes, c10::SymIntArrayRef steps);
};

// `axis_sizes` holds the sizes of the sliced axes alone and the rest come from the input, so the
// same arguments serve a batch of inputs, or a shard of one.
struct SliceBackward : WriteOp<c10::SymIntArrayRef, c10::SymIntArrayRef, c10::SymIntArrayRef,
                               at::IntArrayRef, c10::SymIntArrayRef> {
  static constexpr const char* kName = "cann::slice_backward";
  static constexpr const char* kNode = "CannSliceBackwardBackward";
  static constexpr const char* kSchema =
      "cann::slice_backward(Tensor self, SymInt[] axis_sizes, SymInt[] starts, "
      "SymInt[] ends, int[] axes, SymInt[] steps) -> Tensor";

  template <class Int>
  static Window<Int> window(c10::ArrayRef<Int> sizes, c10::SymIntArrayRef axis_sizes,
                            c10::SymIntArrayRef starts, c10::SymIntArrayRef ends,
                            at::IntArrayRef axes, c10::SymIntArrayRef steps) {
    Shape<Int> full = lengths(checked_whole_window(kName, sizes));
    const auto dims = checked_axes(kName, "axes", axes, static_cast<int64_t>(sizes.size()));
    TORCH_CHECK(axis_sizes.size() == axes.size(), kName,
                ": axis_sizes and axes must have the same length, but got lengths ",
                axis_sizes.size(), " and ", axes.size());
    for (size_t i = 0; i < dims.size(); ++i) {
      TORCH_SYM_CHECK(axis_sizes[i].sym_ge(0), kName,
                      ": axis_sizes must not be negative, but got axis_sizes[", i,
                      "] = ", shown(axis_sizes[i]));
      full[dims[i]] = as<Int>(axis_sizes[i]);
    }
    const Window<Int> window = slice_window(kName, c10::ArrayRef<Int>(full.data(), full.size()),
                                            starts, ends, axes, steps, nonzero_step(kName));
    for (const int64_t dim : dims) {
      TORCH_SYM_CHECK(c10::SymInt(sizes[dim]).sym_eq(window[dim].length), kName,
                      ": the input must have the slice's length, ", shown(window[dim].length),
                      ", on axis ", dim, ", but got ", shown(sizes[dim]));
    }
    return window;
  }

  static at::Tensor gradient(const at::Tensor& grad, c10::SymIntArrayRef /*sizes*/,
                             c10::SymIntArrayRef /*axis_sizes*/, c10::SymIntArrayRef starts,
                             c10::SymIntArrayRef ends, at::IntArrayRef axes,
                             c10::SymIntArrayRef steps) {
    return handle<StridedSlice>().call(grad, starts, ends, axes, steps);
  }
};

inline at::Tensor StridedSlice::gradient(const at::Tensor& grad, c10::SymIntArrayRef sizes,
                                         c10::SymIntArrayRef starts, c10::SymIntArrayRef ends,
                                         at::IntArrayRef axes, c10::SymIntArrayRef steps) {
  c10::SymDimVector axis_sizes;
  for (const int64_t axis : axes) {
    axis_sizes.push_back(sizes[axis < 0 ? axis + sizes.size() : axis]);
  }
  return handle<SliceBackward>().call(grad, axis_sizes, starts, ends, axes, steps);
}

}  // namespace cann_ops
