#include "device/through_aten.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/slice_copy.h>
#include <ATen/ops/zeros.h>
#include <c10/util/strides.h>

namespace cann_ops {
namespace {

// aten's flip lacks float8 and the wide unsigned types, but takes integers of their widths.
at::Tensor as_integers(const at::Tensor& tensor) {
  if (tensor.is_conj() || tensor.is_neg() || !has_bytes(tensor)) {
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
      const auto slice =
          has_bytes(tensor) ? at::_ops::slice_Tensor::call : at::_ops::slice_copy_Tensor::call;
      tensor = slice(tensor, static_cast<int64_t>(dim), range.start, end_of(range), range.step);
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
  if (reversed.empty()) {
    return tensor;
  }
  const at::Tensor flipped = as_integers(tensor).flip(reversed);
  return flipped.dtype() == tensor.dtype() ? flipped : flipped.view(tensor.scalar_type());
}

// For a device without views: one axis at a time.
at::Tensor scattered(at::Tensor values, const Window<int64_t>& window) {
  for (size_t dim = 0; dim < window.size(); ++dim) {
    const Range<int64_t> range = ascending(window[dim]);
    auto grown = Shape<int64_t>::of(values.sizes());
    grown[dim] = range.size;
    values = at::zeros(as_array(grown), values.options())
                 .slice_scatter(values, static_cast<int64_t>(dim), range.start, end_of(range),
                                range.step);
  }
  return window.empty() ? values.clone() : values;
}

}  // namespace

at::Tensor Meta::read(const char* /*op*/, const at::Tensor& self, const Window<Int>& window) {
  return at::empty_symint(as_array(lengths(window)), self.options());
}

at::Tensor Meta::write(const char* /*op*/, const at::Tensor& values, const Window<Int>& window) {
  return at::empty_symint(as_array(sizes(window)), values.options());
}

at::Tensor OtherDevice::read(const char* /*op*/, const at::Tensor& self,
                             const Window<Int>& window) {
  at::Tensor picked = in_window_order(ascending_view(self, window), window);
  if (!has_bytes(self)) {
    return picked.clone();
  }
  const bool fresh = std::any_of(window.begin(), window.end(), is_reversed);
  if (fresh && picked.strides().equals(c10::contiguous_strides(picked.sizes()))) {
    return picked;
  }
  return at::empty(picked.sizes(), self.options()).copy_(picked);
}

at::Tensor OtherDevice::write(const char* /*op*/, const at::Tensor& values,
                              const Window<Int>& window) {
  if (!has_bytes(values)) {
    return scattered(in_window_order(values, window), window);
  }
  at::Tensor result = at::zeros(as_array(sizes(window)), values.options());
  ascending_view(result, window).copy_(in_window_order(values, window));
  return result;
}

}  // namespace cann_ops
