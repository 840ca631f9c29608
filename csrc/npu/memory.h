// What torch_npu's kernels check of a tensor's memory before they launch.
#pragma once

#include <ATen/core/Tensor.h>

namespace cann_ops::npu {

// After restart_device, torch_npu marks all memory unsafe until it is overwritten by copy_.
bool is_safe(const at::TensorBase& tensor);
void check_is_safe(const char* op, const at::TensorBase& tensor);
void begin_copy(const at::TensorBase& target, const at::TensorBase& source);

// CANN needs a storage to start on a 32-byte boundary. One from DLPack may start anywhere.
int64_t misalignment(const at::TensorBase& tensor);

// The same elements, in a storage that starts at that boundary. It borrows the tensor's memory.
at::Tensor on_aligned_storage(const at::Tensor& tensor);

}  // namespace cann_ops::npu
