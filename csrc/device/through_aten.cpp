#include "device/through_aten.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/zeros.h>
#include <c10/util/strides.h>

namespace cann_ops {
namespace {

// aten's flip lacks float8 and the wide unsigned types, but takes integers of their widths.
at::Tensor as_integers(const at::Tensor& tensor) {
  if (tensor.is_conj() || tensor.is_neg()) {
    return tensor;
  }
  for (const at::ScalarType integer : {at::kByte, at::kShort, at::kInt, at::kLong}) {
    if (c10::elementSize(integer) == tensor.itemsize()) {
      return tensor.view(integer);
    }
  }
  return tensor;
}

at::Tensor ascending_view(at::Tensor tensor, const Window<int64_t>& window) {
  for (size_t dim = 0; dim < window.size(); ++dim) {
    const Range<int64_t> range = ascending(window[dim]);
    if (range.length != range.size) {
      tensor = tensor.slice(static_cast<int64_t>(dim), range.start, end_of(range), range.step);
    }
  }
  return tensor;
}

at::Tensor in_window_order(const at::Tensor& tensor, const Window<int64_t>& window) {
  at::DimVector reversed;
  for (size_t dim = 0; dim < window.size(); ++dim) {
    if (is_reversed(window[dim])) {
      reversed.push_back(static_cast<int64_t>(dim));
    }
  }
  return reversed.empty() ? tensor : as_integers(tensor).flip(reversed).view(tensor.scalar_type());
}

}  // namespace

void apply_lazy_signs(const at::Tensor& input, const at::Tensor& result) {
  if (input.is_conj()) {
    at::imag(result).neg_();
  }
  if (input.is_neg()) {
    result.neg_();
  }
}

at::Tensor Meta::read(const char* /*op*/, const at::Tensor& self, const Window<Int>& window) {
  return at::empty_symint(as_array(lengths(window)), self.options());
}

at::Tensor Meta::write(const char* /*op*/, const at::Tensor& values, const Window<Int>& window) {
  return at::empty_symint(as_array(sizes(window)), values.options());
}

at::Tensor OtherDevice::read(const char* /*op*/, const at::Tensor& self,
                             const Window<Int>& window) {
  at::Tensor picked = in_window_order(ascending_view(self, window), window);
  const bool fresh = std::any_of(window.begin(), window.end(), is_reversed);
  if (fresh && picked.strides().equals(c10::contiguous_strides(picked.sizes()))) {
    return picked;
  }
  return at::empty(picked.sizes(), self.options()).copy_(picked);
}

at::Tensor OtherDevice::write(const char* /*op*/, const at::Tensor& values,
                              const Window<Int>& window) {
  at::Tensor result = at::zeros(as_array(sizes(window)), values.options());
  ascending_view(result, window).copy_(in_window_order(values, window));
  return result;
}

}  // namespace cann_ops
