// torch's tensors in the terms of window/.
#pragma once

#include <ATen/core/Tensor.h>

#include "window/export.h"
#include "window/move.h"

namespace cann_ops {

template <class Int>
c10::ArrayRef<Int> as_array(const Shape<Int>& shape) {
  return {shape.data(), shape.size()};
}

// The offset counts from the start of the storage. The rank is at most kMaxRank.
inline View view_of(const at::TensorBase& tensor) {
  return {tensor.storage_offset(), Shape<int64_t>::of(tensor.sizes()),
          Shape<int64_t>::of(tensor.strides())};
}

// Kernels move stored bytes. A lazy conjugation or negation of the input is applied to the result,
// where torch's own fallback would first copy the whole input.
CANN_OPS_EXPORT void apply_lazy_signs(const at::Tensor& input, const at::Tensor& result);

}  // namespace cann_ops
