// The kernel of a handler. It sits at the BackendSelect key: below autograd, modes and subclasses,
// and just above the device's own kernel, to which every other call goes on unchanged.
#pragma once

#include <torch/library.h>

#include "aten/cure.h"

namespace cann_ops::aten {

template <class Op, auto kOnCpu, class Schema = typename Op::schema>
struct Hook;

template <class Op, auto kOnCpu, class Result, class... Parameters>
struct Hook<Op, kOnCpu, Result(Parameters...)> {
  static constexpr bool kServesCpu = !std::is_null_pointer_v<decltype(kOnCpu)>;
  static constexpr bool kWrites = std::is_reference_v<Result>;

  static bool is_on(Device device) {
    return switch_of<Op>.is_on(device) || (kWrites && is_assigning());
  }

  static at::Tensor serve(c10::DispatchKey next, const Parameters&... arguments) {
    if constexpr (kServesCpu) {
      if (next == c10::DispatchKey::CPU && is_on(kCpu)) {
        return kOnCpu(arguments...);
      }
    }
    if (next == c10::DispatchKey::PrivateUse1 && is_on(kNpu)) {
      Signature signature;
      signature.add(&switch_of<Op>);
      (signature.add(arguments), ...);
      if (passed_on.find(signature.value()) == 0) {
        return serve_on_npu(*switch_of<Op>.handler, signature.value(), {c10::IValue(arguments)...});
      }
    }
    return {};
  }

  static Result run(c10::DispatchKeySet keys, Parameters... arguments) {
    constexpr c10::DispatchKeySet kBelow(c10::DispatchKeySet::FULL_AFTER,
                                         c10::DispatchKey::BackendSelect);
    keys = keys & kBelow;
    at::Tensor result = serve(keys.highestPriorityTypeId(), arguments...);
    if (!result.defined()) {
      return Op::redispatch(keys, std::forward<Parameters>(arguments)...);
    }
    ++switch_of<Op>.calls_taken;
    if constexpr (kWrites) {
      return std::get<at::Tensor&>(std::tie(arguments...));
    } else {
      return result;
    }
  }
};

// `kOnCpu` takes the op's own arguments. It does the work on the CPU and gives the result, or gives
// an undefined tensor to leave the call to torch.
template <class Op, auto kOnCpu = nullptr>
Handler handler(Native native = {}, std::vector<Cure> cures = {}) {
  using Kernel = Hook<Op, kOnCpu>;
  return {c10::Dispatcher::singleton().findSchemaOrThrow(Op::name, Op::overload_name),
          c10::KernelFunction::makeFromUnboxedFunction(TORCH_FN(Kernel::run)),
          &switch_of<Op>,
          Kernel::kServesCpu,
          std::move(native),
          std::move(cures)};
}

}  // namespace cann_ops::aten
