// The handlers for which strides decide the route, or which have a CPU kernel.
#pragma once

#include "aten/handler.h"

namespace cann_ops::aten {

// handlers/assign.cpp
Handler copy_handler();
std::vector<Handler> fill_handlers();
Handler zero_handler();

// cpu/copy.cpp
at::Tensor copy_on_cpu(const at::Tensor& self, const at::Tensor& source, bool non_blocking);

// handlers/many_axes.cpp
Cure copy_in_fewer_axes(bool loops_over_shortest);

// handlers/ones.cpp
std::vector<Handler> ones_handlers();

// handlers/flip.cpp
Handler flip_handler();

// handlers/pad.cpp
Handler pad_handler();
Handler slice_backward_handler();

// cpu/cat.cpp
at::Tensor cat_on_cpu(const at::ITensorListRef& tensors, int64_t axis);
at::Tensor roll_on_cpu(const at::Tensor& self, c10::SymIntArrayRef symbolic, at::IntArrayRef axes);

// cpu/pick.cpp
at::Tensor index_on_cpu(const at::Tensor& self, const c10::List<std::optional<at::Tensor>>& all);
at::Tensor index_select_on_cpu(const at::Tensor& self, int64_t axis, const at::Tensor& index);

// cpu/resample.cpp
at::Tensor pixel_shuffle_on_cpu(const at::Tensor& self, int64_t side);
at::Tensor pixel_unshuffle_on_cpu(const at::Tensor& self, int64_t side);
at::Tensor im2col_on_cpu(const at::Tensor& self, at::IntArrayRef kernel, at::IntArrayRef dilation,
                         at::IntArrayRef padding, at::IntArrayRef stride);
at::Tensor upsampled_on_cpu(const at::Tensor& self, c10::SymIntArrayRef symbolic,
                            c10::ArrayRef<std::optional<double>> scales);
template <class... Scales>
at::Tensor upsample_on_cpu(const at::Tensor& self, c10::SymIntArrayRef sizes, Scales... scales) {
  return upsampled_on_cpu(self, sizes, {scales...});
}

}  // namespace cann_ops::aten
