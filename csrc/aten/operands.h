// What the handlers ask about their arguments. Whatever is unusual is left to torch.
#pragma once

#include <ATen/record_function.h>

#include "aten/backend.h"
#include "aten/switch.h"
#include "device/routing.h"

// Marks the rest of the scope in torch's profiler, so that a user can see where we stepped in.
#define CANN_OPS_SHOW_IN_PROFILE() \
  RECORD_FUNCTION("torch_cann_ops", c10::ArrayRef<const c10::IValue>{})

namespace cann_ops::aten {

// Whether, on the CPU, torch's own kernels are about as quick for this many tensors of these bytes.
inline bool is_small(size_t bytes, size_t tensors = 1) {
  return bytes == 0 || (bytes <= 2048 * tensors && !is_forced());
}

// They are as quick for a large tensor whose bytes lie side by side in runs of this length.
constexpr int64_t kLongRun = 512;

// Whether the model of CANN can be told about it: strided, of a low rank and a fixed shape.
bool is_describable(const at::TensorBase& tensor);

// Whether its stored bytes are its values, and are all there.
bool is_ordinary(const at::TensorBase& tensor);

// As is_ordinary, but not bool: torch's CPU kernels turn each of its bytes into 0 or 1.
inline bool suits_cpu_kernels(const at::TensorBase& tensor) {
  return tensor.scalar_type() != at::kBool && is_ordinary(tensor);
}

// Both are ordinary, on one device and of one dtype.
bool are_alike(const at::TensorBase& a, const at::TensorBase& b);

// These two err towards overlap.
bool may_overlap(const at::TensorBase& a, const at::TensorBase& b);
bool may_overlap_itself(const View& view);

// The view with these sizes, by the rules of broadcasting.
std::optional<View> broadcast(const View& view, const Shape<int64_t>& sizes);

// The bytes of the value in this dtype, if it converts without an error.
std::optional<route::Fill> fill_of(const at::Scalar& value, at::ScalarType dtype);

// As torch_npu describes the tensor to CANN.
cann::Tensor descriptor_of(const at::TensorBase& tensor);

route::Route native_call(cann::Call call, cann::Chip chip);

// Allocates a contiguous result beside `input`, as torch_npu's ops do, and runs the route into it.
at::Tensor run_into_new(const route::Route& route, const at::Tensor& input, at::IntArrayRef sizes);

// A view of the tensor's storage with the descriptor's dtype and shape, and the way back for the
// result of an op on such views.
at::Tensor relabelled(const at::Tensor& tensor, const cann::Tensor& descriptor);
at::Tensor with_dtype_of(const at::Tensor& model, const at::Tensor& result);

}  // namespace cann_ops::aten
