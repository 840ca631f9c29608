// An aclnn call, as CANN sees it in phase 1.
#pragma once

#include <optional>
#include <vector>

#include "cann/chip.h"
#include "cann/dtype.h"
#include "window/move.h"

namespace cann_ops::cann {

enum class Api : uint8_t {
  kSliceV2,
  kFlip,
  kCopy,
  kZero,
  kFill,
  kPad,
  kIndex,
  kGather,
  kIndexSelect,
  kCat,
  kMemset,  // the runtime's, and not an aclnn call
};

CANN_OPS_EXPORT const char* name(Api api);
std::optional<Api> api_named(std::string_view name);

// By the vendor's API pages. Phase 1 does not check this: the call fails later.
bool chip_has(Chip chip, Api api);

// A tensor's descriptor. Strides are not negative, and `storage` counts elements.
struct Tensor {
  Dtype dtype = Dtype::kOther;
  View view;
  int64_t storage = 0;

  size_t rank() const { return view.sizes.size(); }
  int64_t count() const { return product(view.sizes); }
  int64_t bytes() const { return count() * width_of(dtype); }
};

// The stride of an axis of size 1 does not matter.
bool is_contiguous(const Tensor& tensor);

inline Tensor contiguous_tensor(Dtype dtype, const Shape<int64_t>& sizes) {
  return {dtype, contiguous_view(sizes), product(sizes)};
}

// Before and after, for each axis from the last backwards, as in torch.
using Pads = InlineVector<int64_t, 2 * kMaxRank>;

// Each call uses only some of the fields.
struct Call {
  Api api = Api::kCopy;
  Tensor source{};
  Tensor target{};
  std::vector<Tensor> others{};  // the indices, where an empty one stands for `:`; or cat's pieces
  Shape<int64_t> axes{};         // or the one `dim`
  Shape<int64_t> starts{};
  Shape<int64_t> ends{};
  Shape<int64_t> steps{};
  Pads pads{};
  uint64_t fill = 0;  // the bits of a scalar of the target's dtype
};

}  // namespace cann_ops::cann
