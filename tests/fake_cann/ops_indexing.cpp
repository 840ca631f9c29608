// Index, gather, index_select and cat, which torch_npu calls.
#include "places.h"

namespace fake {

extern "C" {

int aclnnIndexGetWorkspaceSize(const Tensor* self, const TensorList* indices, const Tensor* out,
                               uint64_t* workspace, Executor** executor) {
  const std::string api = "aclnnIndex";
  const int dtype = self->dtype;
  const bool taken = is_common(dtype) || among(dtype, {kInt16, kDouble}) ||
                     (dtype == kBFloat16 && family() != Family::k910);
  const bool are_indices = std::all_of(indices->begin(), indices->end(), [](const Tensor* index) {
    return is_index(*index) || index->dtype == kBool || index->numel() == 0;
  });
  if (!taken || !are_indices || out->dtype != dtype) {
    return refuse(api, "the dtype is not supported");
  }
  const auto kernel = [from = *self, list = copies_of(*indices), to = *out] {
    pick(from, to, indexer(from, list).find);
  };
  return plan({api, {self, indices, out}, out, kernel}, workspace, executor);
}

int aclnnGatherGetWorkspaceSize(const Tensor* self, int64_t dim, const Tensor* index,
                                const Tensor* out, uint64_t* workspace, Executor** executor) {
  const std::string api = "aclnnGather";
  const int dtype = self->dtype;
  const bool taken = is_common(dtype) || among(dtype, {kInt16, kDouble}) ||
                     is_wide_unsigned(dtype) || (is_float8(dtype) && family() == Family::k950);
  const auto axis = axis_of(dim, *self);
  const Tensor from = at_least_a_vector(*self);
  const Tensor places = at_least_a_vector(*index);
  bool fits = axis && from.sizes.size() == places.sizes.size() && out->sizes == index->sizes;
  for (size_t other = 0; fits && other < from.sizes.size(); ++other) {
    fits = other == axis || places.sizes[other] <= from.sizes[other] || out->numel() == 0;
  }
  if (!taken || !fits || out->dtype != dtype || (!is_index(*index) && out->numel() > 0)) {
    return refuse(api, "the dtype is not supported, or the index does not fit");
  }
  const auto kernel = [=, along = axis.value_or(0), to = at_least_a_vector(*out)] {
    pick(from, to, [&](Ints place) {
      place[along] = index_at(places, place);
      return place;
    });
  };
  return plan({api, {self, dim, index, out}, out, kernel}, workspace, executor);
}

int aclnnIndexSelectGetWorkspaceSize(const Tensor* self, int64_t dim, const Tensor* index,
                                     const Tensor* out, uint64_t* workspace, Executor** executor) {
  const std::string api = "aclnnIndexSelect";
  const int dtype = self->dtype;
  const bool taken = is_common(dtype) || is_wide_unsigned(dtype) ||
                     among(dtype, {kInt16, kDouble, kComplex64, kComplex128});
  const auto axis = axis_of(dim, *self);
  if (!taken || !axis || !is_index(*index) || index->sizes.size() > 1 || out->dtype != dtype) {
    return refuse(api, "the dtype is not supported, or the index does not fit");
  }
  const auto kernel = [from = at_least_a_vector(*self), along = *axis,
                       places = at_least_a_vector(*index), to = at_least_a_vector(*out)] {
    pick(from, to, [&](Ints place) {
      place[along] = index_at(places, {place[along]});
      return place;
    });
  };
  return plan({api, {self, dim, index, out}, out, kernel}, workspace, executor);
}

int aclnnCatGetWorkspaceSize(const TensorList* pieces, int64_t dim, const Tensor* out,
                             uint64_t* workspace, Executor** executor) {
  const std::string api = "aclnnCat";
  const auto axis = axis_of(dim, *out);
  std::vector<std::pair<Tensor, Tensor>> copies;
  Tensor place = *out;
  for (const Tensor* piece : *pieces) {
    if (piece->sizes == Ints{0}) {
      continue;
    }
    const int dtype = piece->dtype;
    const bool taken = is_common(dtype) || among(dtype, {kInt16, kDouble, kComplex64}) ||
                       (dtype == kBFloat16 && family() == Family::k310B) ||
                       ((is_wide_unsigned(dtype) || is_float8(dtype)) && family() == Family::k950);
    if (!taken || !axis || piece->sizes.size() != out->sizes.size()) {
      return refuse(api, "the dtype is not supported, or the ranks differ");
    }
    place.sizes[*axis] = piece->sizes[*axis];
    if (place.sizes != piece->sizes) {
      return refuse(api, "the shapes differ");
    }
    copies.emplace_back(*piece, place);
    place.offset += place.sizes[*axis] * place.strides[*axis];
  }
  const auto kernel = [copies] {
    for (const auto& [from, to] : copies) {
      copy_view(from, to);
    }
  };
  return plan({api, {pieces, dim, out}, out, kernel}, workspace, executor);
}
}

}  // namespace fake

PHASE_TWO(aclnnIndex)
PHASE_TWO(aclnnGather)
PHASE_TWO(aclnnIndexSelect)
PHASE_TWO(aclnnCat)
