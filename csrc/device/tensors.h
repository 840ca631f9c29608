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

// A storage can shrink under its tensors: FSDP frees parameters that way. The view is not empty.
inline bool lies_in_storage(const at::TensorBase& tensor, const View& view) {
  const c10::Storage& storage = tensor.storage();
  return reach_of(view).highest < static_cast<int64_t>(storage.nbytes() / tensor.itemsize()) &&
         (tensor.is_meta() || storage.data() != nullptr);
}

// Lazy and XLA tensors are nodes of a graph, and have neither bytes nor views.
inline bool has_bytes(const at::TensorBase& tensor) {
  return tensor.has_storage() && !tensor.is_lazy() && !tensor.is_xla();
}

// Raises unless what the op reads is there, and what it returns can be allocated.
CANN_OPS_EXPORT void check_memory(const char* op, const at::TensorBase& input,
                                  const Window<int64_t>& window, bool writes);

// Kernels move stored bytes. A lazy conjugation or negation of the input is applied to the result,
// where torch's own fallback would first copy the whole input.
CANN_OPS_EXPORT void apply_lazy_signs(const at::Tensor& input, const at::Tensor& result);

}  // namespace cann_ops
