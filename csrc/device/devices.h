// The devices that need only torch. The NPU is in npu/.
#pragma once

#include <ATen/core/Tensor.h>

#include "window/export.h"
#include "window/symbolic.h"

namespace cann_ops {

struct Cpu {
  using Int = int64_t;
  static at::Tensor read(const char* op, const at::Tensor& self, const Window<Int>& window);
  static at::Tensor write(const char* op, const at::Tensor& values, const Window<Int>& window);
};

struct Meta {
  using Int = c10::SymInt;
  static at::Tensor read(const char* op, const at::Tensor& self, const Window<Int>& window);
  static at::Tensor write(const char* op, const at::Tensor& values, const Window<Int>& window);
};

// CUDA, MPS and the rest, through aten ops.
struct OtherDevice {
  using Int = int64_t;
  static at::Tensor read(const char* op, const at::Tensor& self, const Window<Int>& window);
  static at::Tensor write(const char* op, const at::Tensor& values, const Window<Int>& window);
};

// Kernels move stored bytes. A lazy conjugation or negation of the input is applied to the result,
// where torch's own fallback would first copy the whole input.
CANN_OPS_EXPORT void apply_lazy_signs(const at::Tensor& input, const at::Tensor& result);

template <class Int>
c10::ArrayRef<Int> as_array(const Shape<Int>& shape) {
  return {shape.data(), shape.size()};
}

}  // namespace cann_ops
