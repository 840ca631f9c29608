// aten::copy_, fill_ and zero_. They serve assignment, contiguous, clone and reshape.
#include <ATen/core/Tensor.h>
#include <ATen/ops/copy_ops.h>
#include <ATen/ops/fill_ops.h>
#include <ATen/ops/zero_ops.h>

#include "aten/hook.h"
#include "aten/operands.h"
#include "aten/routed.h"
#include "cpu/threads.h"
#include "device/cpu.h"

namespace cann_ops::aten {
namespace {

// The source as the target's shape sees it, for a copy that only moves bytes.
std::optional<View> source_view(const at::Tensor& self, const at::Tensor& source) {
  if (!are_alike(self, source) || self.numel() == 0 || source.numel() == 0 ||
      may_overlap_itself(view_of(self)) || may_overlap(self, source)) {
    return std::nullopt;
  }
  return broadcast(view_of(source), Shape<int64_t>::of(self.sizes()));
}

// torch has a kernel of its own for this copy, which runs on one thread at any size.
bool is_transposition(const at::Tensor& self, const at::Tensor& source) {
  return source.dim() == 2 && source.stride(0) == 1 && source.stride(1) == source.size(0) &&
         self.is_contiguous() && self.sizes() == source.sizes();
}

at::Tensor copy_on_cpu(const at::Tensor& self, const at::Tensor& source, bool /*non_blocking*/) {
  if (is_small(self.numel() * self.itemsize()) ||
      (self.is_contiguous() && source.is_contiguous() && self.numel() == source.numel() &&
       !is_forced())) {
    return {};
  }
  const auto view = suits_cpu_kernels(self) ? source_view(self, source) : std::nullopt;
  if (!view ||
      (move_between(*view, view_of(self), self.element_size()).axes.back().length >= kLongRun &&
       !is_forced())) {
    return {};
  }
  CANN_OPS_SHOW_IN_PROFILE();
  const cpu::OneThread as_in_torch(is_transposition(self, source));
  Cpu::move(source, *view, self, view_of(self));
  return self;
}

// torch_npu brings a host tensor over whole, and then copies it into a target with strides.
bool is_staged(const at::Tensor& self, const at::Tensor& source) {
  return source.is_cpu() && !self.is_cpu() && !self.is_contiguous();
}

MaybeRoute native_copy(const cann::Chip& chip, const at::Tensor& self, const at::Tensor& source) {
  if (self.numel() == 0 || (self.device() != source.device() && !is_staged(self, source))) {
    return std::nullopt;
  }
  const cann::Tensor target = descriptor_of(self);
  return native_call(
      {cann::Api::kCopy,
       is_staged(self, source) ? cann::contiguous_tensor(target.dtype, target.view.sizes)
                               : descriptor_of(source),
       target},
      chip);
}

at::Tensor copy_by_route(Work& work, const at::Tensor& self, const at::Tensor& source) {
  const auto view = source_view(self, source);
  if (!view) {
    return {};
  }
  return work.follow(route::plan_copy(operand_of(source, route::kInput).seen_as(*view),
                                      operand_of(self, route::kOutput), work.chip()),
                     source, self);
}

at::Tensor copy_from_host(Work& work, const at::Tensor& self, const at::Tensor& source,
                          bool non_blocking) {
  if (!is_staged(self, source) || !is_plain_target(self) || !is_ordinary(source) ||
      self.dtype() != source.dtype() ||
      !broadcast(view_of(source), Shape<int64_t>::of(self.sizes()))) {
    return {};
  }
  const at::Tensor staged = work.empty(self.sizes(), self.options());
  work.then({staged, source, non_blocking}, staged, [](torch::jit::Stack& arguments) {
    return redispatch_to_npu(switch_of<at::_ops::copy_>.handler->op, arguments);
  });
  return copy_by_route(work, self, staged);
}

template <cann::Api kApi>
MaybeRoute native_fill(const cann::Chip& chip, const at::Tensor& self) {
  return native_call({kApi, {}, descriptor_of(self)}, chip);
}

at::Tensor fill_by_route(Work& work, const at::Tensor& self, const at::Scalar& value) {
  const auto fill = fill_of(value, self.scalar_type());
  if (fill && is_ordinary(self) && self.numel() == 0) {
    return work.follow({}, self, self);
  }
  if (!fill || !is_plain_target(self)) {
    return {};
  }
  return work.follow(route::plan_fill(operand_of(self, route::kOutput), *fill, work.chip()), self,
                     self);
}

at::Tensor zero_by_route(Work& work, const at::Tensor& self) {
  // This dtype has no zero.
  return self.scalar_type() == at::kFloat8_e8m0fnu ? at::Tensor() : fill_by_route(work, self, 0);
}

// The value is a number to torch_npu if it lies on the host. Otherwise aclnnInplaceFillTensor
// reads it on the device, and runs the kernels of aclnnInplaceFillScalar.
MaybeRoute native_fill_with_tensor(const cann::Chip& chip, const at::Tensor& self,
                                   const at::Tensor& value) {
  cann::Call call{cann::Api::kFill, {}, descriptor_of(self)};
  if (!value.is_cpu()) {
    call.others.push_back(descriptor_of(value));
  }
  return value.dim() == 0 ? native_call(std::move(call), chip) : MaybeRoute();
}

at::Tensor fill_with_tensor(Work& work, const at::Tensor& self, const at::Tensor& value) {
  return value.is_cpu() ? fill_by_route(work, self, value.item())
                        : copy_by_route(work, self, value);
}

}  // namespace

Handler copy_handler() {
  return handler<at::_ops::copy_, copy_on_cpu>(
      typed(native_copy), {typed(copy_by_route), typed(copy_from_host), typed(copy_in_fewer_axes)});
}

std::vector<Handler> fill_handlers() {
  return {
      handler<at::_ops::fill__Scalar>(typed(native_fill<cann::Api::kFill>), {typed(fill_by_route)}),
      handler<at::_ops::fill__Tensor>(typed(native_fill_with_tensor), {typed(fill_with_tensor)})};
}

Handler zero_handler() {
  return handler<at::_ops::zero_>(typed(native_fill<cann::Api::kZero>), {typed(zero_by_route)});
}

}  // namespace cann_ops::aten
