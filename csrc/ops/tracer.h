#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace cann_ops {

// The kernel of every op at the Tracer key.
void record_in_trace(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                     torch::jit::Stack* stack);

}  // namespace cann_ops
