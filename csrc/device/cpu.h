#pragma once

#include "cpu/threads.h"
#include "device/tensors.h"

namespace cann_ops {

struct Cpu {
  using Int = int64_t;
  static at::Tensor read(const char* op, const at::Tensor& self, const Window<Int>& window);
  static at::Tensor write(const char* op, const at::Tensor& values, const Window<Int>& window);

  // Copies stored bytes from a view of one tensor's storage to a view of another's. The views are
  // not empty and do not overlap. Up to `serial_elements` stay on this thread, as in torch's op.
  static void move(const at::TensorBase& source, const View& from, const at::TensorBase& target,
                   const View& to, int64_t serial_elements = cpu::kSerialElements);
};

}  // namespace cann_ops
