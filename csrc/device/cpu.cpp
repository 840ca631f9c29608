#include "device/cpu.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>

#include "cpu/pages.h"
#include "cpu/parallel.h"
#include "cpu/pieces.h"

namespace cann_ops {

at::Tensor Cpu::empty(const Shape<Int>& sizes, at::ScalarType dtype, at::MemoryFormat format) {
  at::Tensor result = at::detail::empty_cpu(as_array(sizes), dtype, false, format);
  prepare(result);
  return result;
}

void Cpu::prepare(const at::TensorBase& result) {
  const c10::Storage& storage = result.storage();
  // Memory of a file, of NumPy or of another process is not ours to advise.
  if (result.nbytes() == storage.nbytes() &&
      storage.data_ptr().get_deleter() == c10::GetDefaultCPUAllocator()->raw_deleter()) {
    cpu::ask_for_huge_pages(storage.data(), static_cast<int64_t>(storage.nbytes()));
  }
}

void Cpu::move(const at::TensorBase& source, const View& from, const at::TensorBase& target,
               const View& to, int64_t serial_elements) {
  // The target comes first, since it may share a copy-on-write storage with the source, and move
  // it.
  void* const written = target.storage().mutable_data();
  const cpu::OneThread as_in_torch(product(to.sizes) <= serial_elements);
  cpu::parallel_move(source.storage().data(), written,
                     move_between(from, to, source.element_size()));
}

at::Tensor Cpu::read(const char* /*op*/, const at::Tensor& self, const Window<Int>& window) {
  at::Tensor result = empty(lengths(window), self.scalar_type());
  if (!is_empty(window)) {
    move(self, through(window, view_of(self)), result, view_of(result));
    const cpu::OneThread cannot_hang(cpu::is_forked_child());
    apply_lazy_signs(self, result);
  }
  return result;
}

at::Tensor Cpu::write(const char* op, const at::Tensor& values, const Window<Int>& window) {
  at::Tensor result = empty(sizes(window), values.scalar_type());
  const cpu::OneThread as_in_torch(result.numel() <= cpu::kSerialElements);
  if (is_empty(window)) {
    cpu::parallel_zero(result.mutable_data_ptr(), static_cast<int64_t>(result.nbytes()));
  } else {
    const at::Tensor plain = values.is_conj() || values.is_neg()
                                 ? read(op, values, whole_window(lengths(window)))
                                 : values;
    cpu::move_into_zeros(plain.storage().data(),
                         mirrored(view_of(plain), through(window, view_of(result))),
                         result.mutable_data_ptr(), ascending(window), plain.element_size());
  }
  return result;
}

}  // namespace cann_ops
