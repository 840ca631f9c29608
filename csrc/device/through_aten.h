// The devices that are served by aten's ops.
#pragma once

#include "device/tensors.h"
#include "window/symbolic.h"

namespace cann_ops {

struct Meta {
  using Int = c10::SymInt;
  static at::Tensor read(const char* op, const at::Tensor& self, const Window<Int>& window);
  static at::Tensor write(const char* op, const at::Tensor& values, const Window<Int>& window);
};

// CUDA, MPS and the rest.
struct OtherDevice {
  using Int = int64_t;
  static at::Tensor read(const char* op, const at::Tensor& self, const Window<Int>& window);
  static at::Tensor write(const char* op, const at::Tensor& values, const Window<Int>& window);
};

}  // namespace cann_ops
