// Whether enable() is on, and what the NPU library lends to this folder.
#pragma once

#include <ATen/core/Tensor.h>

#include "route/route.h"

namespace torch {
class Library;
}

namespace cann_ops::aten {

// Also true on a thread that is inside an assignment to `sliced`.
bool is_enabled_here();

struct NpuBackend {
  cann::Chip (*chip)();
  bool (*has_plain_format)(const at::TensorBase& tensor);
  // On the output's device.
  void (*run)(const route::Route& route, const at::TensorBase& input, const at::TensorBase& output);
  // Tells torch_npu that a new tensor's storage has this tensor's dtype and shape.
  void (*describe_storage)(const at::TensorBase& tensor);
};

CANN_OPS_EXPORT void set_npu_backend(const NpuBackend* backend);

// Loads the NPU library if need be. Null if that fails, or if the device is another vendor's.
const NpuBackend* npu_backend();

// Each file of this folder adds its kernels through one of these, as the library loads. They reach
// the dispatcher at the first enable().
struct Family {
  explicit Family(void (*intercept)(torch::Library& aten)) noexcept;
};

}  // namespace cann_ops::aten
