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

#include <ATen/record_function.h>
#include <torch/library.h>

#include "aten/operands.h"

// Marks the rest of the scope in torch's profiler, so that a user can see where we stepped in.
#define CANN_OPS_SHOW_IN_PROFILE() \
  RECORD_FUNCTION("torch_cann_ops", c10::ArrayRef<const c10::IValue>{})

namespace cann_ops::aten {

using MaybeRoute = std::optional<route::Route>;

// For a handler that serves one kind of device.
struct NotOnCpu {
  template <class... Arguments>
  static std::optional<at::Tensor> on_cpu(const Arguments&... /*arguments*/) {
    return std::nullopt;
  }
};
struct NotOnNpu {};

inline bool needs_help(const route::Route& native) {
  return native.verdict.engine >= cann::Engine::kAiCpu;
}

template <class Handler, class Signature = typename Handler::Op::schema>
struct Intercept;

template <class Handler, class Result, class... Arguments>
struct Intercept<Handler, Result(Arguments...)> {
  static constexpr bool kServesNpu = !std::is_base_of_v<NotOnNpu, Handler>;

  // The route that enable() takes instead of the native one, if it has a better one.
  static MaybeRoute better_route(const route::Route& native, cann::Chip chip,
                                 const Arguments&... arguments) {
    if (!needs_help(native) || chip == cann::Chip::kUnknown) {
      return std::nullopt;
    }
    MaybeRoute cure = Handler::cure(chip, arguments...);
    const bool helps = cure && cure->verdict.engine < native.verdict.engine &&
                       cure->verdict.engine != cann::Engine::kUnknown;
    return helps ? std::move(cure) : std::nullopt;
  }

  static MaybeRoute route_on_npu(const Arguments&... arguments) {
    const NpuBackend* backend = npu_backend();
    if (backend == nullptr) {
      return std::nullopt;
    }
    const cann::Chip chip = backend->chip();
    const MaybeRoute native = Handler::native(chip, arguments...);
    return native ? better_route(*native, chip, arguments...) : std::nullopt;
  }

  static Result run(c10::DispatchKeySet keys, Arguments... arguments) {
    constexpr c10::DispatchKeySet kBelow(c10::DispatchKeySet::FULL_AFTER,
                                         c10::DispatchKey::BackendSelect);
    keys = keys & kBelow;
    const c10::DispatchKey next = keys.highestPriorityTypeId();
    if (next == c10::DispatchKey::CPU && is_enabled_here()) {
      if (auto result = Handler::on_cpu(arguments...)) {
        if constexpr (std::is_reference_v<Result>) {
          return std::get<0>(std::tie(arguments...));
        } else {
          return *std::move(result);
        }
      }
    }
    if constexpr (kServesNpu) {
      if (next == c10::DispatchKey::PrivateUse1 && is_enabled_here()) {
        if (const MaybeRoute route = route_on_npu(arguments...)) {
          CANN_OPS_SHOW_IN_PROFILE();
          return Handler::on_npu(*route, keys, arguments...);
        }
      }
    }
    return Handler::Op::redispatch(keys, std::forward<Arguments>(arguments)...);
  }

  // For tensors on any device: the native route and enable()'s, as JSON, or empty for none. A
  // native route on the AI Core is spelled out only on request, and is otherwise {}.
  static std::tuple<std::string, std::string> diagnose(
      const std::string& soc, bool in_full,
      Arguments... arguments) {  // NOLINT(performance-*): the dispatcher takes a SymInt by value
    const cann::Chip chip = cann::identify_chip(soc);
    const MaybeRoute native = Handler::native(chip, arguments...);
    if (!native || (native->on_ai_core() && !in_full)) {
      return {native ? "{}" : "", ""};
    }
    const MaybeRoute cure = better_route(*native, chip, arguments...);
    return {to_json(*native, chip), cure ? to_json(*cure, chip) : ""};
  }
};

template <class... Handlers>
void intercept(torch::Library& aten) {
  const auto add = [&](auto handler) {
    using Handler = decltype(handler);
    const std::string overload = Handler::Op::overload_name;
    const std::string name = Handler::Op::name + (overload.empty() ? "" : "." + overload);
    aten.impl(name.c_str(), TORCH_FN(Intercept<Handler>::run));
  };
  (add(Handlers{}), ...);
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
