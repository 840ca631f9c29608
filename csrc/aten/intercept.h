// Puts a handler beneath one of torch's ops, at the BackendSelect key: below autograd, modes and
// subclasses, and just above the device's own kernel, to which every other call goes on unchanged.
//
// A handler is a struct. Each of these takes the op's arguments last:
//   on_cpu(...)                 does the work on the CPU, or gives nothing to leave it to torch
//   native(chip, ...)           the calls that torch_npu makes, or nothing if we cannot tell
//   cure(chip, ...)             a route for the same work, or nothing if the case is unusual
//   on_npu(route, keys, ...)    runs that route
// enable() and audit() both ask `native` and `cure`, so they cannot disagree.
#pragma once

#include <ATen/ops/copy_ops.h>
#include <torch/library.h>

#include "aten/cure.h"
#include "aten/operands.h"
#include "aten/table.h"

namespace cann_ops::aten {

// For a handler that serves one kind of device.
struct NotOnCpu {
  template <class... Arguments>
  static std::optional<at::Tensor> on_cpu(const Arguments&... /*arguments*/) {
    return std::nullopt;
  }
};
struct NotOnNpu {};

template <class Handler, class Signature = typename Handler::Op::schema>
struct Intercept;

template <class Handler, class Result, class... Arguments>
struct Intercept<Handler, Result(Arguments...)> {
  static constexpr bool kServesNpu = !std::is_base_of_v<NotOnNpu, Handler>;

  static constexpr bool kWrites = std::is_reference_v<Result>;
  using Op = typename Handler::Op;

  static bool is_on(Device device) {
    return switch_of<Op>.is_on(device) || (kWrites && is_assigning());
  }

  static MaybeRoute better(const route::Route& native, cann::Chip chip,
                           const Arguments&... arguments) {
    return better_route(native, chip, kWrites, [&] { return Handler::cure(chip, arguments...); });
  }

  static MaybeRoute route_on_npu(const Arguments&... arguments) {
    const NpuBackend* backend = npu_backend();
    if (backend == nullptr) {
      return std::nullopt;
    }
    if constexpr (std::is_same_v<Op, at::_ops::copy_>) {
      const auto operands = std::tie(arguments...);
      backend->begin_copy(std::get<0>(operands), std::get<1>(operands));
    }
    const cann::Chip chip = backend->chip();
    const MaybeRoute native = Handler::native(chip, arguments...);
    return native ? better(*native, chip, arguments...) : std::nullopt;
  }

  static Result run(c10::DispatchKeySet keys, Arguments... arguments) {
    constexpr c10::DispatchKeySet kBelow(c10::DispatchKeySet::FULL_AFTER,
                                         c10::DispatchKey::BackendSelect);
    keys = keys & kBelow;
    const c10::DispatchKey next = keys.highestPriorityTypeId();
    if (next == c10::DispatchKey::CPU && is_on(kCpu)) {
      if (auto result = Handler::on_cpu(arguments...)) {
        ++switch_of<Op>.calls_taken;
        if constexpr (kWrites) {
          return std::get<0>(std::tie(arguments...));
        } else {
          return *std::move(result);
        }
      }
    }
    if constexpr (kServesNpu) {
      if (next == c10::DispatchKey::PrivateUse1 && is_on(kNpu)) {
        const MaybeRoute route = route_on_npu(arguments...);
        at::Tensor result;
        if (route && try_route(*route, Op::name, switch_of<Op>,
                               [&] { result = Handler::on_npu(*route, keys, arguments...); })) {
          if constexpr (kWrites) {
            return std::get<0>(std::tie(arguments...));
          } else {
            return result;
          }
        }
      }
    }
    return Op::redispatch(keys, std::forward<Arguments>(arguments)...);
  }

  // For tensors on any device: the native route and enable()'s, as JSON, or empty for none. A
  // native route on the AI Core is spelled out only on request, and is otherwise {}.
  // Then whether that is switched on.
  static std::tuple<std::string, std::string, bool> diagnose(
      const std::string& soc, bool in_full,
      Arguments... arguments) {  // NOLINT(performance-*): the dispatcher takes a SymInt by value
    const cann::Chip chip = cann::identify_chip(soc);
    const MaybeRoute native = Handler::native(chip, arguments...);
    if (!native || (native->on_ai_core() && !in_full)) {
      return {native ? "{}" : "", "", false};
    }
    const MaybeRoute cure = better(*native, chip, arguments...);
    return {to_json(*native, chip), cure ? to_json(*cure, chip) : "", is_on(kNpu)};
  }
};

template <class... Handlers>
std::vector<Handler> intercept() {
  const auto make = [](auto handler) {
    using Kernel = Intercept<decltype(handler)>;
    using Op = typename Kernel::Op;
    constexpr bool kServesCpu = !std::is_base_of_v<NotOnCpu, decltype(handler)>;
    return Handler{{Op::name, Op::overload_name},
                   c10::KernelFunction::makeFromUnboxedFunction(TORCH_FN(Kernel::run)),
                   (kServesCpu ? kCpu : 0) | (Kernel::kServesNpu ? kNpu : 0),
                   Kernel::kWrites,
                   &switch_of<Op>};
  };
  return {make(Handlers{})...};
}

// Defines, for example, cann_internal::diagnose_fill__Scalar for aten::fill_.Scalar.
template <class... Handlers>
void define_diagnoses(torch::Library& internal) {
  const auto define = [&](auto handler) {
    using Handler = decltype(handler);
    const std::string op = Handler::Op::name;
    const std::string overload = Handler::Op::overload_name;
    const std::string name = "diagnose_" + op.substr(op.rfind(':') + 1) + "_" +
                             (overload.empty() ? "default" : overload);
    internal.def(name.c_str(), TORCH_FN(Intercept<Handler>::diagnose));
  };
  (define(Handlers{}), ...);
}

}  // namespace cann_ops::aten
