// What the NPU library and the Python package lend to the core library.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "route/route.h"

namespace cann_ops::aten {

struct NpuBackend {
  const cann::Chip& (*chip)();
  // Whether a route may use its memory: in a plain format, aligned, and not marked unsafe.
  bool (*is_usable)(const at::TensorBase& tensor);
  // As torch_npu's copy_ begins: it lifts the target's mark of being unsafe, if the source has
  // none.
  void (*begin_copy)(const at::TensorBase& target, const at::TensorBase& source);
  // Raises if the installed CANN lacks the call.
  void (*require)(cann::Api api);
  // On the output's device.
  void (*run)(const route::Route& route, const at::TensorBase& input, const at::TensorBase& output);
  // Tells torch_npu that a new tensor's storage has this tensor's dtype and shape.
  void (*describe_storage)(const at::TensorBase& tensor);
};

CANN_OPS_EXPORT void set_npu_backend(const NpuBackend* backend);

// Loads the NPU library if need be. Null if that fails, or if the device is another vendor's.
const NpuBackend* npu_backend();

// False while torch_npu's jit_compile is on. Its ops are then not the calls that the model knows.
bool torch_npu_calls_aclnn();

// An op that the Python package defines. It is called past the dispatcher, so no tracer records it.
c10::OperatorHandle python_op(const char* name);
torch::jit::Stack call_python(const c10::OperatorHandle& op, torch::jit::Stack arguments);

}  // namespace cann_ops::aten
