// The handlers for which strides decide the route, or which have a CPU kernel.
#pragma once

#include "aten/handler.h"

namespace cann_ops::aten {

// assign.cpp
Handler copy_handler();
std::vector<Handler> fill_handlers();
Handler zero_handler();

// many_axes.cpp
at::Tensor copy_in_fewer_axes(Work& work, const at::Tensor& self, const at::Tensor& source);

// ones.cpp
std::vector<Handler> ones_handlers();

// flip.cpp
Handler flip_handler();

// pad.cpp
Handler pad_handler();
Handler slice_backward_handler();

// cat.cpp
at::Tensor cat_on_cpu(const at::ITensorListRef& tensors, int64_t axis);
at::Tensor roll_on_cpu(const at::Tensor& self, c10::SymIntArrayRef symbolic, at::IntArrayRef axes);

}  // namespace cann_ops::aten
