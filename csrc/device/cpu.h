#pragma once

#include "cpu/threads.h"
#include "device/tensors.h"

namespace cann_ops {

struct Cpu {
  using Int = int64_t;
  static at::Tensor read(const char* op, const at::Tensor& self, const Window<Int>& window);
  static at::Tensor write(const char* op, const at::Tensor& values, const Window<Int>& window);

  // For a result that will be written whole.
  static at::Tensor empty(const Shape<Int>& sizes, at::ScalarType dtype,
                          at::MemoryFormat format = at::MemoryFormat::Contiguous);
  // The same for one that torch has allocated. It leaves a view of part of a storage alone.
  static void prepare(const at::TensorBase& result);

  // Copies stored bytes from a view of one tensor's storage to a view of another's. The views are
  // not empty and do not overlap. Up to `serial_elements` stay on this thread, as in torch's op.
  static void move(const at::TensorBase& source, const View& from, const at::TensorBase& target,
                   const View& to, int64_t serial_elements = cpu::kSerialElements);
};

}  // namespace cann_ops
