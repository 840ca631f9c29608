// What an op is, and how it meets a device.
//
// An op is a struct with a name, a schema, `window(sizes, lists...)`, which checks the
// lists, and `gradient(grad, sizes, lists...)`. A device is a struct with `read(tensor, window)`
// and `write(values, window)`. Neither knows the other.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "device/tensors.h"
#include "ops/arguments.h"

namespace cann_ops {

// Returns what lies in a window of its input.
template <class... Lists>
struct ReadOp {
  using Signature = at::Tensor(const at::Tensor&, Lists...);
  static constexpr bool kWrites = false;
};

// Returns zeros with its input written into a window of them.
template <class... Lists>
struct WriteOp {
  using Signature = at::Tensor(const at::Tensor&, Lists...);
  static constexpr bool kWrites = true;
};

template <class Op>
const char* short_name() {
  return Op::kName + std::string_view("cann::").size();
}

template <class Op>
const c10::TypedOperatorHandle<typename Op::Signature>& handle() {
  static const auto found = c10::Dispatcher::singleton()
                                .findSchemaOrThrow(Op::kName, "")
                                .template typed<typename Op::Signature>();
  return found;
}

template <class Op, class Device, class Signature = typename Op::Signature>
struct Implementation;

template <class Op, class Device, class... Lists>
struct Implementation<Op, Device, at::Tensor(const at::Tensor&, Lists...)> {
  static at::Tensor run(const at::Tensor& self, Lists... lists) {
    check_input(Op::kName, self);
    const auto window = Op::window(at::symint::sizes<typename Device::Int>(self), lists...);
    if constexpr (std::is_same_v<typename Device::Int, int64_t>) {
      check_memory(Op::kName, self, window, Op::kWrites);
    }
    if constexpr (Op::kWrites) {
      return Device::write(Op::kName, self, window);
    } else {
      return Device::read(Op::kName, self, window);
    }
  }
};

template <class Op, class Device>
void implement(torch::Library& library, c10::DispatchKey key) {
  using Run = Implementation<Op, Device>;
  library.impl(Op::kName, torch::dispatch(key, TORCH_FN(Run::run)));
}

}  // namespace cann_ops
