#include "device/cpu.h"

#include <ATen/EmptyTensor.h>

#include "cpu/parallel.h"

namespace cann_ops {

void Cpu::move(const at::TensorBase& source, const View& from, const at::TensorBase& target,
               const View& to) {
  cpu::parallel_move(source.storage().data(), target.storage().mutable_data(),
                     move_between(from, to, source.element_size()));
}

at::Tensor Cpu::read(const char* /*op*/, const at::Tensor& self, const Window<Int>& window) {
  at::Tensor result = at::detail::empty_cpu(as_array(lengths(window)), self.scalar_type());
  if (!is_empty(window)) {
    move(self, through(window, view_of(self)), result, view_of(result));
    apply_lazy_signs(self, result);
  }
  return result;
}

at::Tensor Cpu::write(const char* /*op*/, const at::Tensor& values, const Window<Int>& window) {
  at::Tensor result = at::detail::empty_cpu(as_array(sizes(window)), values.scalar_type());
  if (!is_whole(window)) {
    cpu::parallel_zero(result.mutable_data_ptr(), static_cast<int64_t>(result.nbytes()));
  }
  if (!is_empty(window)) {
    const at::Tensor plain = values.resolve_conj().resolve_neg();
    move(plain, view_of(plain), result, through(window, view_of(result)));
  }
  return result;
}

}  // namespace cann_ops
