#include "device/tensors.h"

#include <ATen/ops/imag.h>

namespace cann_ops {

void check_memory(const char* op, const at::TensorBase& input, const Window<int64_t>& window,
                  bool writes) {
  const Shape<int64_t> result = writes ? sizes(window) : lengths(window);
  const bool is_empty_result = std::count(result.begin(), result.end(), 0) > 0;
  TORCH_CHECK(is_empty_result || fits_in_memory(result, input.element_size()), op,
              ": the result must fit in memory, but its size in bytes overflowed, with shape ",
              as_array(result), " and dtype ", input.scalar_type());
  if (is_empty(window) || !has_bytes(input)) {
    return;
  }
  const View read = writes ? view_of(input) : through(window, view_of(input));
  TORCH_CHECK(lies_in_storage(input, read), op,
              ": the input must lie in its storage, but it needs ",
              (reach_of(read).highest + 1) * input.element_size(), " bytes and the storage has ",
              input.storage().nbytes(), ". Was the storage freed or shrunk?");
}

void apply_lazy_signs(const at::Tensor& input, const at::Tensor& result) {
  if (input.is_conj()) {
    at::imag(result).neg_();
  }
  if (input.is_neg()) {
    result.neg_();
  }
}

}  // namespace cann_ops
