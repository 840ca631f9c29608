// The operators in CANN's libopapi_math.so that our routes use.
#include <cmath>
#include <cstring>
#include <set>

#include "operators.h"

namespace fake {
namespace {

bool is_wide_or_complex(int dtype) { return among(dtype, {kDouble, kComplex64, kComplex128}); }

void fill(const Tensor& target, const Scalar& value) {
  char element[16];
  convert(value.bytes, value.dtype, element, target.dtype);
  update_elements(target, [&](char* place) { std::memcpy(place, element, target.width()); });
}

}  // namespace

extern "C" {

int aclnnSliceV2GetWorkspaceSize(const Tensor* self, const Ints* starts, const Ints* ends,
                                 const Ints* axes, const Ints* steps, const Tensor* out,
                                 uint64_t* workspace, Executor** executor) {
  const std::string api = "aclnnSliceV2";
  if (!self || !starts || !ends || !axes || !steps || !out) {
    return fail(kNullArgument, "EZ1001: an argument is null");
  }
  if (!is_common(self->dtype) || out->dtype != self->dtype || out->format != self->format) {
    return refuse(api, "the dtype is not supported, or the output's dtype or format differs");
  }
  if (starts->size() != axes->size() || ends->size() != axes->size()) {
    return refuse(api, "the lists differ in length");
  }
  if (steps->size() != axes->size() || axes->empty()) {
    die("aclnnSliceV2 has no dependable outcome for these lists");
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
  Executor slice{
      api, {self, starts, ends, axes, steps, out}, out, [view, to = *out] { copy_view(view, to); }};
  slice.has_kernel = family() != Family::k310P && family() != Family::k310B;
  slice.needs_elements = true;
  return plan(std::move(slice), workspace, executor);
}

int aclnnInplaceCopyGetWorkspaceSize(const Tensor* target, const Tensor* source,
                                     uint64_t* workspace, Executor** executor) {
  const std::string api = "aclnnInplaceCopy";
  if (!target || !source) {
    return fail(kNullArgument, "EZ1001: an argument is null");
  }
  const auto from = broadcast(*source, target->sizes);
  const bool casts_float8 = source->dtype != target->dtype && family() != Family::k950 &&
                            (is_float8(source->dtype) || is_float8(target->dtype));
  if (source->dtype == kComplex32 || target->dtype == kComplex32 || casts_float8 || !from) {
    return refuse(api, "the dtype is not supported, or the shapes do not broadcast");
  }
  Executor copy{
      api, {target, source}, target, [from = *from, to = *target] { copy_view(from, to); }};
  return plan(std::move(copy), workspace, executor);
}

int aclnnInplaceZeroGetWorkspaceSize(const Tensor* target, uint64_t* workspace,
                                     Executor** executor) {
  const std::string api = "aclnnInplaceZero";
  const int dtype = target->dtype;
  if (among(dtype, {kUInt32, kUInt64, kComplex32, kFloat8E8M0}) ||
      (is_float8(dtype) && family() != Family::k950)) {
    return refuse(api, "the dtype is not supported");
  }
  Executor zero{api, {target}, target, [to = *target] {
                  update_elements(to, [&](char* element) { std::fill_n(element, to.width(), 0); });
                }};
  zero.has_kernel = family() != Family::k310B;
  return plan(std::move(zero), workspace, executor);
}

int aclnnInplaceFillScalarGetWorkspaceSize(const Tensor* target, const Scalar* scalar,
                                           uint64_t* workspace, Executor** executor) {
  const std::string api = "aclnnInplaceFillScalar";
  if (!is_common(target->dtype) && target->dtype != kInt16 && !is_wide_or_complex(target->dtype)) {
    return refuse(api, "the dtype is not supported");
  }
  return plan({api, {target, scalar}, target, [to = *target, value = *scalar] { fill(to, value); }},
              workspace, executor);
}

int aclnnConstantPadNdGetWorkspaceSize(const Tensor* self, const Ints* pads, const Scalar* scalar,
                                       const Tensor* out, uint64_t* workspace,
                                       Executor** executor) {
  const std::string api = "aclnnConstantPadNd";
  const int dtype = self->dtype;
  const bool taken = is_common(dtype) || is_wide_or_complex(dtype) ||
                     among(dtype, {kInt16, kUInt16, kUInt32, kUInt64}) ||
                     (is_float8(dtype) && family() == Family::k950);
  const auto is_zero = [](char byte) { return byte == 0; };
  const auto is_negative = [](int64_t pad) { return pad < 0; };
  const auto is_positive = [](int64_t pad) { return pad > 0; };
  const bool fills = std::any_of(pads->begin(), pads->end(), is_positive) &&
                     !std::all_of(std::begin(scalar->bytes), std::end(scalar->bytes), is_zero);
  if (is_float8(dtype) && (fills || std::any_of(pads->begin(), pads->end(), is_negative))) {
    return refuse(api, "for float8, a fill other than 0 or a negative pad is not supported");
  }
  const size_t rank = self->sizes.size();
  if (!taken || out->dtype != dtype || pads->size() % 2 != 0 || pads->size() > 2 * rank ||
      out->sizes.size() != rank) {
    return refuse(api, "the dtype is not supported, or the pads do not fit the rank");
  }
  Tensor kept = *self;
  Tensor inside = *out;
  for (size_t dim = 0; dim < rank; ++dim) {
    const size_t first = 2 * (rank - 1 - dim);
    const int64_t before = first < pads->size() ? (*pads)[first] : 0;
    const int64_t after = first < pads->size() ? (*pads)[first + 1] : 0;
    if (out->sizes[dim] != self->sizes[dim] + before + after ||
        self->sizes[dim] + std::min(before, after) < 0) {
      return refuse(api, "the output has the wrong shape");
    }
    kept.sizes[dim] += std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    kept.offset -= std::min<int64_t>(before, 0) * kept.strides[dim];
    inside.offset += std::max<int64_t>(before, 0) * inside.strides[dim];
  }
  inside.sizes = kept.sizes;
  Executor pad{api, {self, pads, scalar, out}, out, [=, to = *out, value = *scalar] {
                 if (kept.sizes != to.sizes) {
                   fill(to, value);
                 }
                 copy_view(kept, inside);
               }};
  pad.has_kernel = family() != Family::k310B;
  return plan(std::move(pad), workspace, executor);
}
}

}  // namespace fake

PHASE_TWO(aclnnSliceV2)
PHASE_TWO(aclnnInplaceCopy)
PHASE_TWO(aclnnInplaceZero)
PHASE_TWO(aclnnInplaceFillScalar)
PHASE_TWO(aclnnConstantPadNd)
