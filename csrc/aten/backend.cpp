#include "aten/backend.h"

#include <atomic>

namespace cann_ops::aten {
namespace {

std::atomic<const NpuBackend*> backend = nullptr;
std::atomic<bool> tried_to_load = false;

}  // namespace

c10::OperatorHandle python_op(const char* name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "");
}

torch::jit::Stack call_python(const c10::OperatorHandle& op, torch::jit::Stack arguments) {
  op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, arguments);
  return arguments;
}

void set_npu_backend(const NpuBackend* loaded) { backend = loaded; }

const NpuBackend* npu_backend() {
  // No lock: it would be held while Python waits for the GIL. Python loads the library only once.
  if (backend == nullptr && !tried_to_load && c10::get_privateuse1_backend() == "npu") {
    call_python(python_op("cann_internal::load_npu_or_warn"), {});
    tried_to_load = true;
  }
  return backend;
}

// torch_npu exports no C++ function for this, and the setting can change at any time.
bool torch_npu_calls_aclnn() {
  return call_python(python_op("cann_internal::calls_aclnn"), {})[0].toBool();
}

}  // namespace cann_ops::aten
