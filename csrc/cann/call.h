// An aclnn call, as CANN sees it in phase 1.
#pragma once

#include <optional>
#include <vector>

#include "cann/chip.h"
#include "cann/dtype.h"
#include "window/move.h"

namespace cann_ops::cann {

// A tensor's descriptor. Strides are not negative, and `storage` counts elements.
struct Tensor {
  Dtype dtype = Dtype::kOther;
  View view;
  int64_t storage = 0;
  bool exceeds_max_rank = false;  // the view is then left empty

  size_t rank() const { return view.sizes.size(); }
  int64_t count() const { return product(view.sizes); }
  int64_t bytes() const { return count() * width_of(dtype); }
};

template <class Ints>
Tensor tensor_of(Dtype dtype, int64_t offset, const Ints& sizes, const Ints& strides,
                 int64_t storage) {
  if (sizes.size() > kMaxRank) {
    return {dtype, {}, storage, true};
  }
  return {dtype, {offset, Shape<int64_t>::of(sizes), Shape<int64_t>::of(strides)}, storage};
}

// The stride of an axis of size 1 does not matter.
bool is_contiguous(const Tensor& tensor);

// Among the indices of a call, an empty tensor stands for `:`.
inline bool is_colon(const Tensor& index) { return index.count() == 0; }

inline Tensor contiguous_tensor(Dtype dtype, const Shape<int64_t>& sizes) {
  return {dtype, contiguous_view(sizes), product(sizes)};
}

// Pads as torch orders them, repeats, shifts, or one flag.
using Numbers = InlineVector<int64_t, 2 * kMaxRank>;

// Each call uses only some of the fields.
struct Call {
  Api api = Api::kCopy;
  Tensor source{};
  Tensor target{};
  std::vector<Tensor> others{};  // the other inputs, in order; or all the pieces of a list
  Shape<int64_t> axes{};         // or the one `dim`
  Shape<int64_t> starts{};
  Shape<int64_t> ends{};
  Shape<int64_t> steps{};
  Numbers numbers{};
  uint64_t fill = 0;  // the bits of a scalar of the target's dtype
};

}  // namespace cann_ops::cann
