// Registers a kernel while other threads may be calling the op.
//
// The dispatcher writes the kernel's slot and then the bit that makes callers read that slot, with
// no barrier between. On ARM a caller could see the bit first, and jump through half a slot. So we
// fill the slot ourselves while nobody reads it, and fence. The dispatcher then writes the same
// pointers again. A reader needs no fence, since the slot's address depends on the bit.
#include "aten/handler.h"

namespace {
struct SlotAccess;
}

// OperatorHandle shows its dispatch table to every specialisation of this template.
template <>
class c10::TypedOperatorHandle<SlotAccess> {
 public:
  static KernelFunction& slot(const OperatorHandle& op, DispatchKey key) {
    return const_cast<KernelFunction&>(op.operatorDef_->op.lookup(DispatchKeySet(key)));
  }
};

namespace cann_ops::aten {

bool install(const Handler& handler) {
  constexpr c10::DispatchKey kKey = c10::DispatchKey::BackendSelect;
  if (handler.state->is_installed.exchange(true)) {
    return true;
  }
  const c10::OperatorHandle& op = handler.op;
  // A second kernel at a key leaves the first one inactive, which only the dump tells.
  if (handler.is_factory ? op.dumpState().find("BackendSelect (inactive)") != std::string::npos
                         : op.hasKernelForDispatchKey(kKey)) {
    return handler.state->is_installed = false;
  }
  c10::TypedOperatorHandle<SlotAccess>::slot(op, kKey) = handler.kernel;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (handler.is_factory) {
    // Its bit is set already, and registering would warn of an override. Neither kernel has state,
    // so a caller may see any mixture of the two slots.
    return true;
  }
  // NOLINTNEXTLINE(bugprone-unused-return-value): destroying it would remove the kernel
  new c10::RegistrationHandleRAII(c10::Dispatcher::singleton().registerImpl(
      op.operator_name(), kKey, handler.kernel, std::nullopt, nullptr, "torch_cann_ops"));
  return true;  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)
}

}  // namespace cann_ops::aten
