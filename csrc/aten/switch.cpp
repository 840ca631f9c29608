#include "aten/switch.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <atomic>

namespace cann_ops::aten {
namespace {

std::atomic<bool> enabled = false;
thread_local bool enabled_on_this_thread = false;
std::atomic<const NpuBackend*> backend = nullptr;
std::atomic<bool> tried_to_load = false;

std::vector<void (*)(torch::Library&)>& families() {
  static std::vector<void (*)(torch::Library&)> all;
  return all;
}

// The kernels are never removed, since that is not safe while another thread dispatches. Adding
// them is: the dispatcher skips an op's BackendSelect slot until the slot has been written.
void intercept_once() {
  [[maybe_unused]] static const torch::Library* const kept = [] {
    auto* aten = new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::BackendSelect,
                                    __FILE__, __LINE__);
    for (const auto intercept : families()) {
      intercept(*aten);
    }
    return aten;
  }();
}

}  // namespace

bool is_enabled_here() { return enabled.load(std::memory_order_relaxed) || enabled_on_this_thread; }

void set_npu_backend(const NpuBackend* loaded) { backend = loaded; }

const NpuBackend* npu_backend() {
  // No lock: it would be held while Python waits for the GIL. Python loads the library only once.
  if (backend == nullptr && !tried_to_load && c10::get_privateuse1_backend() == "npu") {
    torch::jit::Stack no_arguments;
    c10::Dispatcher::singleton()
        .findSchemaOrThrow("cann_internal::load_npu_or_warn", "")
        .callBoxed(no_arguments);
    tried_to_load = true;
  }
  return backend;
}

Family::Family(void (*intercept)(torch::Library&)) noexcept { families().push_back(intercept); }

// The two setters give the earlier state.
TORCH_LIBRARY_FRAGMENT(cann_internal, library) {
  library.def("is_enabled() -> bool", [] { return enabled.load(); });
  library.def("set_enabled(bool on) -> bool", [](bool on) {
    if (on) {
      intercept_once();
    }
    return enabled.exchange(on);
  });
  library.def("set_enabled_on_this_thread(bool on) -> bool", [](bool on) {
    intercept_once();
    return std::exchange(enabled_on_this_thread, on);
  });
}

}  // namespace cann_ops::aten
