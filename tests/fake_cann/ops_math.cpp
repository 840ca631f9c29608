// The operators in CANN's libopapi_math.so that our routes use.
#include <cmath>
#include <set>

#include "operators.h"

namespace fake {

extern "C" int aclnnSliceV2GetWorkspaceSize(const Tensor* self, const Ints* starts,
                                            const Ints* ends, const Ints* axes, const Ints* steps,
                                            const Tensor* out, uint64_t* workspace,
                                            Executor** executor) {
  const std::string api = "aclnnSliceV2";
  if (!self || !starts || !ends || !axes || !steps || !out) {
    return fail(kNullArgument, "EZ1001: an argument is null");
  }
  const bool taken = among(self->dtype, {kFloat, kHalf, kInt32, kInt64, kInt8, kUInt8, kBool}) ||
                     (self->dtype == kBFloat16 && has_bfloat16());
  if (!taken || out->dtype != self->dtype || out->format != self->format) {
    return refuse(api, "the dtype is not supported, or the output's dtype or format differs");
  }
  if (starts->size() != axes->size() || ends->size() != axes->size()) {
    return refuse(api, "the lists differ in length");
  }
  if (steps->size() != axes->size() || axes->empty() || out->numel() == 0) {
    die("aclnnSliceV2 has no dependable outcome for these arguments");
  }
  Tensor view = *self;
  const auto rank = static_cast<int64_t>(view.sizes.size());
  std::set<int64_t> seen;
  for (size_t i = 0; i < axes->size(); ++i) {
    const int64_t axis = (*axes)[i] + ((*axes)[i] < 0 ? rank : 0);
    const int64_t step = (*steps)[i];
    if (axis < 0 || axis >= rank || !seen.insert(axis).second || step <= 0) {
      return refuse(api, "an axis is out of range or repeated, or a step is not positive");
    }
    const int64_t size = view.sizes[axis];
    const auto wrap = [size](int64_t bound) { return bound < 0 ? bound + size : bound; };
    const int64_t start = std::clamp<int64_t>(wrap((*starts)[i]), 0, size);
    const int64_t span = std::clamp(wrap((*ends)[i]), start, size) - start;
    if (span > INT64_MAX - step) {
      return refuse(api, "the shape check overflowed");
    }
    view.sizes[axis] = (span + step - 1) / step;
    // CANN 9.0 infers this length again, in float32.
    if (static_cast<int64_t>(std::ceil(static_cast<float>(span) / static_cast<float>(step))) !=
        view.sizes[axis]) {
      return fail(kPlanningFailed, "EZ9999: the inferred shape differs from the output's");
    }
    view.offset += start * view.strides[axis];
    view.strides[axis] *= step;
  }
  if (view.sizes != out->sizes) {
    return refuse(api, "the output has the wrong shape");
  }
  Executor slice{api,
                 {self, out},
                 {{"starts", starts}, {"ends", ends}, {"axes", axes}, {"steps", steps}},
                 [view, to = *out] { copy_view(view, to); }};
  slice.has_kernel = family() != Family::k310P && family() != Family::k310B;
  return plan(std::move(slice), workspace, executor);
}

extern "C" int aclnnInplaceCopyGetWorkspaceSize(const Tensor* target, const Tensor* source,
                                                uint64_t* workspace, Executor** executor) {
  const std::string api = "aclnnInplaceCopy";
  if (!target || !source) {
    return fail(kNullArgument, "EZ1001: an argument is null");
  }
  if (source->dtype == kComplex32 || (source->dtype == kBFloat16 && !has_bfloat16())) {
    return refuse(api, "the dtype is not supported");
  }
  if (source->dtype != target->dtype || source->sizes != target->sizes) {
    die("aclnnInplaceCopy's casts and broadcasts are not implemented");
  }
  Executor copy{api, {source, target}, {}, [from = *source, to = *target] { copy_view(from, to); }};
  copy.on_ai_cpu = among(source->dtype, {kDouble, kComplex128});
  return plan(std::move(copy), workspace, executor);
}

extern "C" int aclnnInplaceZeroGetWorkspaceSize(const Tensor* target, uint64_t* workspace,
                                                Executor** executor) {
  const std::string api = "aclnnInplaceZero";
  if (!target) {
    return fail(kNullArgument, "EZ1001: an argument is null");
  }
  const bool on_ai_core =
      among(target->dtype, {kFloat, kHalf, kInt32, kInt64, kInt8, kUInt8, kBool}) ||
      (target->dtype == kBFloat16 && has_bfloat16());
  if (!on_ai_core && !among(target->dtype, {kDouble, kInt16, kUInt16, kComplex64, kComplex128})) {
    return refuse(api, "the dtype is not supported");
  }
  Executor zero{api, {target}, {}, [to = *target] {
                  update_elements(to, [&](char* element) { std::fill_n(element, to.width(), 0); });
                }};
  zero.on_ai_cpu = !on_ai_core;
  return plan(std::move(zero), workspace, executor);
}

}  // namespace fake

PHASE_TWO(aclnnSliceV2)
PHASE_TWO(aclnnInplaceCopy)
PHASE_TWO(aclnnInplaceZero)
