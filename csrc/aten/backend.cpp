#include "aten/backend.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <atomic>

namespace cann_ops::aten {
namespace {

std::atomic<const NpuBackend*> backend = nullptr;
std::atomic<bool> tried_to_load = false;

// Past the dispatcher, so that no tracer records the call.
torch::jit::Stack ask_python(const char* op) {
  torch::jit::Stack stack;
  c10::Dispatcher::singleton().findSchemaOrThrow(op, "").callBoxedForDispatchKey(
      c10::DispatchKey::CompositeImplicitAutograd, stack);
  return stack;
}

}  // namespace

void set_npu_backend(const NpuBackend* loaded) { backend = loaded; }

const NpuBackend* npu_backend() {
  // No lock: it would be held while Python waits for the GIL. Python loads the library only once.
  if (backend == nullptr && !tried_to_load && c10::get_privateuse1_backend() == "npu") {
    ask_python("cann_internal::load_npu_or_warn");
    tried_to_load = true;
  }
  return backend;
}

// torch_npu exports no C++ function for this, and the setting can change at any time.
bool torch_npu_calls_aclnn() { return ask_python("cann_internal::calls_aclnn")[0].toBool(); }

}  // namespace cann_ops::aten
