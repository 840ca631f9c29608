// The few ops that the device does not leave to the CPU's kernel.
#include <ATen/NativeFunctions.h>
#include <ATen/TensorOperators.h>
#include <torch/library.h>

#include "pretend/device.h"
#include "pretend/fallback.h"

namespace cann_ops::pretend {
namespace {

// As torch_npu's, it gives float32 for `.double()`.
at::Tensor to_copy(const at::Tensor& self, std::optional<at::ScalarType> dtype,
                   std::optional<at::Layout> layout, std::optional<at::Device> device,
                   std::optional<bool> pins, bool non_blocking,
                   std::optional<at::MemoryFormat> format) {
  if (dtype == at::kDouble && self.scalar_type() != at::kDouble && !layout && !device) {
    TORCH_WARN_ONCE("On an NPU, a cast to float64 gives float32.");
    dtype = at::kFloat;
  }
  return at::native::_to_copy(self, dtype, layout, device, pins, non_blocking, format);
}

// torch_npu multiplies floats of two dtypes, and gives the first one's.
void multiply_matrices(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto first = stack->end() - static_cast<int64_t>(op.schema().arguments().size());
  const at::ScalarType dtype = first->toTensor().scalar_type();
  const auto is_another_float = [&](const c10::IValue& value) {
    return value.isTensor() && value.toTensor().is_floating_point() &&
           value.toTensor().scalar_type() != dtype;
  };
  const bool is_mixed =
      at::isFloatingType(dtype) && std::any_of(first, stack->end(), is_another_float);
  for (auto value = first; is_mixed && value != stack->end(); ++value) {
    if (value->isTensor() && value->toTensor().is_floating_point()) {
      *value = value->toTensor().to(at::kFloat);
    }
  }
  run_on_the_cpu(op, stack);
  if (is_mixed) {
    stack->back() = stack->back().toTensor().to(dtype);
  }
}

// Nor does it mind that integers cannot hold their product with a float.
void multiply_in_place(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const at::Tensor& self = torch::jit::peek(*stack, 0, 2).toTensor();
  const at::Tensor& other = stack->back().toTensor();
  if (at::isIntegralType(self.scalar_type(), false) && other.is_floating_point()) {
    self.copy_(self * other);
    stack->pop_back();
  } else {
    run_on_the_cpu(op, stack);
  }
}

// With this, Module.to changes each parameter in place, so tied weights stay tied.
bool can_share_a_parameter(const at::Tensor& self, const at::Tensor& from) {
  const auto is_plain = [](const at::Tensor& x) {
    return (x.is_cpu() || x.is_privateuseone()) && x.key_set().has(Key::Dense);
  };
  return (is_plain(self) && is_plain(from)) || self.key_set() == from.key_set();
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  for (const char* name : {"mm", "bmm", "addmm", "mv", "dot"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<multiply_matrices>());
  }
  library.impl("mul_.Tensor", torch::CppFunction::makeFromBoxedFunction<multiply_in_place>());
  library.impl("_lazy_clone", [](const at::Tensor& self) { return self.clone(); });
  // These touch no memory, and are too frequent to be boxed.
  library.impl("as_strided", TORCH_FN(at::native::as_strided_tensorimpl));
  library.impl("view", TORCH_FN(at::native::view));
  library.impl("_reshape_alias", TORCH_FN(at::native::_reshape_alias));
  library.impl("record_stream", [](at::Tensor& /*self*/, at::Stream /*stream*/) {});
  library.impl("_to_copy", TORCH_FN(to_copy));
  library.impl("_has_compatible_shallow_copy_type", TORCH_FN(can_share_a_parameter));
}

}  // namespace cann_ops::pretend
