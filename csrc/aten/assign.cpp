// aten::copy_, fill_ and zero_. They serve assignment, contiguous, clone and reshape.
#include <ATen/core/Tensor.h>
#include <ATen/ops/copy_ops.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/fill_ops.h>
#include <ATen/ops/zero_ops.h>

#include "aten/intercept.h"
#include "cpu/threads.h"
#include "device/cpu.h"

namespace cann_ops::aten {
namespace {

bool is_plain_target(const at::Tensor& self) {
  return is_ordinary(self) && self.numel() > 0 && !may_overlap_itself(view_of(self));
}

// The source as the target's shape sees it, for a copy that only moves bytes.
std::optional<View> source_view(const at::Tensor& self, const at::Tensor& source) {
  if (!are_alike(self, source) || self.numel() == 0 || source.numel() == 0 ||
      may_overlap_itself(view_of(self)) || may_overlap(self, source)) {
    return std::nullopt;
  }
  return broadcast(view_of(source), Shape<int64_t>::of(self.sizes()));
}

MaybeRoute copy_route(cann::Chip chip, const at::Tensor& self, const at::Tensor& source) {
  const auto view = source_view(self, source);
  if (!view) {
    return std::nullopt;
  }
  return route::plan_copy(operand_of(source, route::kInput).seen_as(*view),
                          operand_of(self, route::kOutput), chip);
}

// torch has a kernel of its own for this copy, which runs on one thread at any size.
bool is_transposition(const at::Tensor& self, const at::Tensor& source) {
  return source.dim() == 2 && source.stride(0) == 1 && source.stride(1) == source.size(0) &&
         self.is_contiguous() && self.sizes() == source.sizes();
}

struct Copy {
  using Op = at::_ops::copy_;

  static bool on_cpu(const at::Tensor& self, const at::Tensor& source, bool /*non_blocking*/) {
    if (is_small(self.numel() * self.itemsize()) ||
        (self.is_contiguous() && source.is_contiguous() && self.numel() == source.numel() &&
         !is_forced())) {
      return false;
    }
    const auto view = suits_cpu_kernels(self) ? source_view(self, source) : std::nullopt;
    if (!view ||
        (move_between(*view, view_of(self), self.element_size()).axes.back().length >= kLongRun &&
         !is_forced())) {
      return false;
    }
    CANN_OPS_SHOW_IN_PROFILE();
    const cpu::OneThread as_in_torch(is_transposition(self, source));
    Cpu::move(source, *view, self, view_of(self));
    return true;
  }

  // torch_npu brings a host tensor over whole, and then copies it into a target with strides.
  static bool is_staged(const at::Tensor& self, const at::Tensor& source) {
    return source.is_cpu() && !self.is_cpu() && !self.is_contiguous();
  }

  static MaybeRoute native(cann::Chip chip, const at::Tensor& self, const at::Tensor& source,
                           bool /*non_blocking*/) {
    if (!is_describable(self) || !is_describable(source) || self.numel() == 0 ||
        (self.device() != source.device() && !is_staged(self, source))) {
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

  static MaybeRoute cure(cann::Chip chip, const at::Tensor& self, const at::Tensor& source,
                         bool /*non_blocking*/) {
    if (!is_staged(self, source)) {
      return copy_route(chip, self, source);
    }
    if (!is_plain_target(self) || !is_ordinary(source) || self.dtype() != source.dtype() ||
        !broadcast(view_of(source), Shape<int64_t>::of(self.sizes()))) {
      return std::nullopt;
    }
    const route::Operand target = operand_of(self, route::kOutput);
    return route::plan_copy(
        route::contiguous_operand(target.dtype, target.width, target.view.sizes, route::kInput),
        target, chip);
  }

  static at::Tensor& on_npu(const route::Route& route, c10::DispatchKeySet keys, at::Tensor& self,
                            const at::Tensor& source, bool non_blocking) {
    if (is_staged(self, source)) {
      at::Tensor staged = at::empty(self.sizes(), self.options());
      npu_backend()->run(route, Op::redispatch(keys, staged, source, non_blocking), self);
    } else {
      npu_backend()->run(route, source, self);
    }
    return self;
  }
};

MaybeRoute native_fill(cann::Api api, cann::Chip chip, const at::Tensor& self) {
  if (!is_describable(self)) {
    return std::nullopt;
  }
  return native_call({api, {}, descriptor_of(self)}, chip);
}

struct FillScalar : NotOnCpu {
  using Op = at::_ops::fill__Scalar;

  static MaybeRoute native(cann::Chip chip, const at::Tensor& self, const at::Scalar& /*value*/) {
    return native_fill(cann::Api::kFill, chip, self);
  }

  static MaybeRoute cure(cann::Chip chip, const at::Tensor& self, const at::Scalar& value) {
    const auto fill = fill_of(value, self.scalar_type());
    if (fill && is_ordinary(self) && self.numel() == 0) {
      return route::Route{};
    }
    if (!fill || !is_plain_target(self)) {
      return std::nullopt;
    }
    return route::plan_fill(operand_of(self, route::kOutput), *fill, chip);
  }

  template <class... Value>
  static at::Tensor& on_npu(const route::Route& route, c10::DispatchKeySet /*keys*/,
                            at::Tensor& self, const Value&... /*value*/) {
    npu_backend()->run(route, self, self);
    return self;
  }
};

struct Zero : FillScalar {
  using Op = at::_ops::zero_;

  static MaybeRoute native(cann::Chip chip, const at::Tensor& self) {
    return native_fill(cann::Api::kZero, chip, self);
  }

  static MaybeRoute cure(cann::Chip chip, const at::Tensor& self) {
    // This dtype has no zero.
    return self.scalar_type() == at::kFloat8_e8m0fnu ? std::nullopt
                                                     : FillScalar::cure(chip, self, 0);
  }
};

// The value is a number to torch_npu if it lies on the host. Otherwise aclnnInplaceFillTensor
// reads it on the device, and runs the kernels of aclnnInplaceFillScalar.
struct FillTensor : NotOnCpu {
  using Op = at::_ops::fill__Tensor;

  static MaybeRoute native(cann::Chip chip, const at::Tensor& self, const at::Tensor& value) {
    return value.dim() == 0 ? native_fill(cann::Api::kFill, chip, self) : std::nullopt;
  }

  static MaybeRoute cure(cann::Chip chip, const at::Tensor& self, const at::Tensor& value) {
    return value.is_cpu() ? FillScalar::cure(chip, self, value.item())
                          : copy_route(chip, self, value);
  }

  static at::Tensor& on_npu(const route::Route& route, c10::DispatchKeySet /*keys*/,
                            at::Tensor& self, const at::Tensor& value) {
    npu_backend()->run(route, value.is_cpu() ? self : value, self);
    return self;
  }
};

const Family kFamily(intercept<Copy, FillScalar, FillTensor, Zero>);

}  // namespace

TORCH_LIBRARY_FRAGMENT(cann_internal, library) {
  define_diagnoses<Copy, FillScalar, FillTensor, Zero>(library);
}

}  // namespace cann_ops::aten
