// Launches the calls of a route.
#pragma once

#include <ATen/core/TensorBase.h>

#include "route/route.h"

namespace cann_ops::npu {

// Raises if the installed CANN lacks the call.
void require(cann::Api api);

// On the current device and stream. Both tensors are in a plain format.
void run(const route::Route& route, const at::TensorBase& input, const at::TensorBase& output);

}  // namespace cann_ops::npu
