// The aten ops that enable() serves.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "aten/switch.h"

namespace cann_ops::aten {

// What sits beneath one overload.
struct Handler {
  c10::OperatorName op;
  c10::KernelFunction kernel;
  uint8_t devices;
  bool writes;  // to its first argument
  Switch* state;

  // As users give it: "fill_" for aten::fill_.Scalar.
  std::string name() const { return op.name.substr(op.name.rfind(':') + 1); }
};

std::vector<Handler>& handlers();

// Each file of this folder adds its handlers through one of these, as the library loads.
struct Family {
  explicit Family(std::vector<Handler> (*make)()) noexcept;
};

// Puts the kernel at the op's BackendSelect key, for good: removing it would not be safe while
// another thread dispatches. Gives false if somebody else has a kernel there.
bool install(const Handler& handler);

}  // namespace cann_ops::aten
