// Index, gather, index_select and cat, which torch_npu calls.
#include <cstring>

#include "operators.h"

namespace fake {
namespace {

bool is_index(const Tensor& tensor) { return among(tensor.dtype, {kInt32, kInt64}); }
bool is_wide_unsigned(int dtype) { return among(dtype, {kUInt16, kUInt32, kUInt64}); }

std::optional<size_t> axis_of(int64_t dim, const Tensor& tensor) {
  const auto rank = std::max<int64_t>(static_cast<int64_t>(tensor.sizes.size()), 1);
  return dim < -rank || dim >= rank ? std::nullopt : std::optional<size_t>((dim + rank) % rank);
}

Tensor at_least_a_vector(Tensor tensor) {
  if (tensor.sizes.empty()) {
    tensor.sizes = tensor.strides = {1};
  }
  return tensor;
}

char* element(const Tensor& tensor, const Ints& place) {
  int64_t distance = 0;
  for (size_t dim = 0; dim < place.size(); ++dim) {
    const int64_t index = place[dim] + (place[dim] < 0 ? tensor.sizes[dim] : 0);
    if (index < 0 || index >= tensor.sizes[dim]) {
      die("an index is out of range");
    }
    distance += index * tensor.strides[dim];
  }
  return tensor.first() + distance * tensor.width();
}

int64_t index_at(const Tensor& index, const Ints& place) {
  int64_t value = 0;
  convert(element(index, place), index.dtype, reinterpret_cast<char*>(&value), kInt64);
  return value;
}

// Each element of the target comes from the place in the source that `find` gives for its own.
void pick(const Tensor& source, const Tensor& target, const std::function<Ints(Ints)>& find) {
  Ints place(target.sizes.size());
  for (int64_t number = 0; number < target.numel(); ++number) {
    for (int64_t dim = place.size(), rest = number; dim-- > 0; rest /= target.sizes[dim]) {
      place[dim] = rest % target.sizes[dim];
    }
    std::memcpy(element(target, place), element(source, find(place)), source.width());
  }
}

void index(const Tensor& source, const std::vector<Tensor>& indices, const Tensor& target) {
  std::vector<size_t> indexed;
  for (size_t dim = 0; dim < indices.size(); ++dim) {
    if (indices[dim].numel() > 0) {
      indexed.push_back(dim);
    }
  }
  // As in NumPy, the indices' axes take their place if they are adjacent, and else come first.
  const size_t first = indexed.back() - indexed[0] + 1 == indexed.size() ? indexed[0] : 0;
  const size_t end = first + target.sizes.size() + indexed.size() - source.sizes.size();
  const Ints shape(target.sizes.begin() + first, target.sizes.begin() + end);
  pick(source, target, [&](Ints place) {
    const Ints in_indices(place.begin() + first, place.begin() + end);
    place.erase(place.begin() + first, place.begin() + end);
    for (const size_t dim : indexed) {
      const Tensor grown = broadcast(indices[dim], shape).value_or(indices[dim]);
      place.insert(place.begin() + dim, index_at(grown, in_indices));
    }
    return place;
  });
}

std::vector<Tensor> copies_of(const TensorList& list) {
  std::vector<Tensor> tensors;
  for (const Tensor* tensor : list) {
    tensors.push_back(*tensor);
  }
  return tensors;
}

}  // namespace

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
    index(from, list, to);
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
