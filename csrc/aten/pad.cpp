// aten::constant_pad_nd and slice_backward. Both put their input into a window of a new tensor.
#include <ATen/core/Tensor.h>
#include <ATen/ops/constant_pad_nd_ops.h>
#include <ATen/ops/slice_backward_ops.h>

#include "aten/intercept.h"
#include "device/cpu.h"

namespace cann_ops::aten {
namespace {

struct Pad : NotOnCpu {
  using Op = at::_ops::constant_pad_nd;

  // What negative pads leave of the input, and where that goes.
  struct Windows {
    Window<int64_t> kept;
    Window<int64_t> placed;
  };

  static std::optional<Windows> windows_of(const at::Tensor& self, c10::SymIntArrayRef symbolic) {
    const auto pads = c10::asIntArrayRefSlowOpt(symbolic);
    if (!is_describable(self) || !pads || pads->size() % 2 != 0 ||
        pads->size() > 2 * self.sizes().size()) {
      return std::nullopt;
    }
    Windows windows{whole_window(self.sizes()), whole_window(self.sizes())};
    for (size_t i = 0; i < pads->size(); i += 2) {
      const size_t dim = self.sizes().size() - 1 - i / 2;
      const int64_t size = self.sizes()[dim];
      const int64_t before = (*pads)[i];
      const int64_t after = (*pads)[i + 1];
      if (std::min(before, after) < -size || std::max(before, after) > kLongestStep) {
        return std::nullopt;
      }
      const int64_t length = size + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
      windows.kept[dim] = {size, std::max<int64_t>(-before, 0), 1, length};
      windows.placed[dim] = {size + before + after, std::max<int64_t>(before, 0), 1, length};
      if (length < 0) {
        return std::nullopt;
      }
    }
    return fits_in_memory(sizes(windows.placed), self.element_size()) ? std::optional(windows)
                                                                      : std::nullopt;
  }

  static MaybeRoute native(cann::Chip chip, const at::Tensor& self, c10::SymIntArrayRef pads,
                           const at::Scalar& value) {
    const auto windows = windows_of(self, pads);
    if (!windows || value.isSymbolic()) {
      return std::nullopt;
    }
    cann::Call call{cann::Api::kPad, descriptor_of(self)};
    call.target = cann::contiguous_tensor(call.source.dtype, sizes(windows->placed));
    call.pads.append(c10::asIntArrayRefUnchecked(pads));
    call.fill = value.toComplexDouble() == 0.0 ? 0 : 1;
    return native_call(std::move(call), chip);
  }

  static MaybeRoute cure(cann::Chip chip, const at::Tensor& self, c10::SymIntArrayRef pads,
                         const at::Scalar& value) {
    const auto windows = windows_of(self, pads);
    const auto fill = fill_of(value, self.scalar_type());
    if (!windows || !fill || !is_ordinary(self)) {
      return std::nullopt;
    }
    const route::Operand input = operand_of(self, route::kInput);
    return route::plan_write(windows->placed, input.seen_as(through(windows->kept, input.view)),
                             *fill, chip);
  }

  static at::Tensor on_npu(const route::Route& route, c10::DispatchKeySet /*keys*/,
                           const at::Tensor& self, c10::SymIntArrayRef pads,
                           const at::Scalar& /*value*/) {
    return run_into_new(route, self,
                        as_array(sizes(windows_of(self, pads).value_or(Windows{}).placed)));
  }
};

// torch makes zeros and copies the gradient into a slice of them.
struct SliceBackward {
  using Op = at::_ops::slice_backward;

  static std::optional<Window<int64_t>> window_of(const at::Tensor& grad,
                                                  c10::SymIntArrayRef input_sizes, int64_t axis,
                                                  const c10::SymInt& start, const c10::SymInt& end,
                                                  const c10::SymInt& step) {
    const auto full = c10::asIntArrayRefSlowOpt(input_sizes);
    const auto dim = wrapped(axis, grad.dim());
    if (!is_describable(grad) || !full || full->empty() || full->size() != grad.sizes().size() ||
        !dim || start.is_symbolic() || end.is_symbolic() || step.is_symbolic() || step <= 0 ||
        step > kLongestStep || (*full)[*dim] < 0) {
      return std::nullopt;
    }
    Window<int64_t> window = whole_window(*full);
    window[*dim] =
        slice_range((*full)[*dim], start.expect_int(), end.expect_int(), step.expect_int());
    const bool fits = as_array(lengths(window)) == grad.sizes() &&
                      fits_in_memory(sizes(window), grad.element_size());
    return fits ? std::optional(window) : std::nullopt;
  }

  template <class... Slice>
  static std::optional<at::Tensor> on_cpu(const at::Tensor& grad, const Slice&... slice) {
    const bool suits = !is_small(grad.numel() * grad.itemsize()) && suits_cpu_kernels(grad) &&
                       grad.scalar_type() != at::kFloat8_e8m0fnu;
    const auto window = suits ? window_of(grad, slice...) : std::nullopt;
    if (!window) {
      return std::nullopt;
    }
    CANN_OPS_SHOW_IN_PROFILE();
    return Cpu::write("aten::slice_backward", grad, *window);
  }

  template <class... Slice>
  static MaybeRoute native(cann::Chip chip, const at::Tensor& grad, const Slice&... slice) {
    const auto window = window_of(grad, slice...);
    if (!window) {
      return std::nullopt;
    }
    cann::Tensor target = cann::contiguous_tensor(cann_dtype(grad.scalar_type()), sizes(*window));
    route::Route zeros = native_call({cann::Api::kZero, {}, target}, chip);
    if (is_empty(*window)) {
      return zeros;
    }
    const int64_t step = std::get<4>(std::tie(slice...)).expect_int();
    const size_t dim = wrapped(std::get<1>(std::tie(slice...)), grad.dim()).value_or(0);
    // The stride of an axis of length 1 still matters to CANN.
    const int64_t stride = target.view.strides[dim] * std::min(step, INT64_MAX / target.storage);
    target.view = through(*window, target.view);
    target.view.strides[dim] = stride;
    return zeros + native_call({cann::Api::kCopy, descriptor_of(grad), target}, chip);
  }

  template <class... Slice>
  static MaybeRoute cure(cann::Chip chip, const at::Tensor& grad, const Slice&... slice) {
    const auto window = is_ordinary(grad) ? window_of(grad, slice...) : std::nullopt;
    if (!window) {
      return std::nullopt;
    }
    return route::plan_write(*window, operand_of(grad, route::kInput), {}, chip);
  }

  template <class... Rest>
  static at::Tensor on_npu(const route::Route& route, c10::DispatchKeySet /*keys*/,
                           const at::Tensor& grad, c10::SymIntArrayRef input_sizes,
                           const Rest&... /*rest*/) {
    return run_into_new(route, grad, c10::asIntArrayRefUnchecked(input_sizes));
  }
};

const Family kFamily(intercept<Pad, SliceBackward>);

}  // namespace

TORCH_LIBRARY_FRAGMENT(cann_internal, library) { define_diagnoses<Pad, SliceBackward>(library); }

}  // namespace cann_ops::aten
