// aclnnFlip, which CANN keeps in libopapi_nn.so.
#include <set>

#include "operators.h"

namespace fake {

extern "C" int aclnnFlipGetWorkspaceSize(const Tensor* self, const Ints* dims, const Tensor* out,
                                         uint64_t* workspace, Executor** executor) {
  const std::string api = "aclnnFlip";
  if (!self || !dims || !out) {
    return fail(kNullArgument, "EZ1001: an argument is null");
  }
  const int dtype = self->dtype;
  const bool taken = is_common(dtype) || among(dtype, {kInt16, kDouble, kComplex64, kComplex128}) ||
                     (family() == Family::k950 && among(dtype, {kUInt16, kUInt32, kUInt64}));
  if (!taken || out->dtype != dtype || out->format != self->format || out->sizes != self->sizes) {
    return refuse(api, "the dtype is not supported, or the output differs from the input");
  }
  Tensor view = *self;
  const auto rank = std::max<int64_t>(static_cast<int64_t>(view.sizes.size()), 1);
  std::set<int64_t> seen;
  for (const int64_t dim : *dims) {
    if (dim < -rank || dim >= rank || !seen.insert((dim + rank) % rank).second) {
      return refuse(api, "a dim is out of range or repeated");
    }
    if (!view.sizes.empty()) {
      const int64_t axis = (dim + rank) % rank;
      view.offset += (view.sizes[axis] - 1) * view.strides[axis];
      view.strides[axis] = -view.strides[axis];
    }
  }
  Executor flip{api, {self, dims, out}, out, [view, to = *out] { copy_view(view, to); }};
  flip.has_kernel = family() != Family::k310B;
  return plan(std::move(flip), workspace, executor);
}

}  // namespace fake

PHASE_TWO(aclnnFlip)
