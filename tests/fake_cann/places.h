// What the operators that move single elements share.
#pragma once

#include <cstring>
#include <numeric>

#include "operators.h"

namespace fake {

inline Tensor grown(const Tensor& tensor, const Ints& sizes) {
  const auto result = broadcast(tensor, sizes);
  if (!result) {
    die("a tensor does not broadcast");
  }
  return result.value_or(tensor);
}

// The dtypes that most of these operators take.
inline bool is_real(int dtype) { return is_common(dtype) || among(dtype, {kInt16, kDouble}); }
inline bool is_complex(int dtype) { return among(dtype, {kComplex64, kComplex128}); }
inline bool on_950() { return family() == Family::k950; }

inline bool is_index(const Tensor& tensor) { return among(tensor.dtype, {kInt32, kInt64}); }
inline bool is_wide_unsigned(int dtype) { return among(dtype, {kUInt16, kUInt32, kUInt64}); }

inline std::optional<size_t> axis_of(int64_t dim, const Tensor& tensor) {
  const auto rank = std::max<int64_t>(static_cast<int64_t>(tensor.sizes.size()), 1);
  return dim < -rank || dim >= rank ? std::nullopt : std::optional<size_t>((dim + rank) % rank);
}

inline Tensor at_least_a_vector(Tensor tensor) {
  if (tensor.sizes.empty()) {
    tensor.sizes = tensor.strides = {1};
  }
  return tensor;
}

inline char* element(const Tensor& tensor, const Ints& place) {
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

inline int64_t index_at(const Tensor& index, const Ints& place) {
  int64_t value = 0;
  convert(element(index, place), index.dtype, reinterpret_cast<char*>(&value), kInt64);
  return value;
}

inline Ints place_of(int64_t number, const Ints& sizes) {
  Ints place(sizes.size());
  for (size_t dim = sizes.size(); dim-- > 0; number /= sizes[dim]) {
    place[dim] = number % sizes[dim];
  }
  return place;
}

// In the order of a contiguous tensor's elements.
inline void for_each_place(const Ints& sizes, const std::function<void(const Ints&)>& visit) {
  const int64_t count =
      std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
  for (int64_t number = 0; number < count; ++number) {
    visit(place_of(number, sizes));
  }
}

inline void move_element(const Tensor& source, const Ints& from, const Tensor& target,
                         const Ints& to) {
  if (source.dtype == target.dtype) {
    std::memmove(element(target, to), element(source, from), source.width());
  } else {
    convert(element(source, from), source.dtype, element(target, to), target.dtype);
  }
}

// Each element of the target comes from the place in the source that `find` gives for its own.
inline void pick(const Tensor& source, const Tensor& target,
                 const std::function<Ints(Ints)>& find) {
  for_each_place(target.sizes,
                 [&](const Ints& place) { move_element(source, find(place), target, place); });
}

// The shape of source[indices], and for each of its places the one in the source.
struct Indexer {
  Ints sizes;
  std::function<Ints(Ints)> find;
};

inline Indexer indexer(const Tensor& source, const std::vector<Tensor>& indices) {
  std::vector<size_t> indexed;
  Ints shape;
  Ints sizes;
  for (size_t dim = 0; dim < source.sizes.size(); ++dim) {
    if (dim >= indices.size() || indices[dim].numel() == 0) {
      sizes.push_back(source.sizes[dim]);
      continue;
    }
    indexed.push_back(dim);
    const Ints& own = indices[dim].sizes;
    shape.insert(shape.begin(), own.size() - std::min(own.size(), shape.size()), 1);
    std::transform(own.rbegin(), own.rend(), shape.rbegin(), shape.rbegin(),
                   [](int64_t a, int64_t b) { return std::max(a, b); });
  }
  if (indexed.empty()) {  // every index is empty
    return {{0}, [](Ints place) { return place; }};
  }
  // As in NumPy, the indices' axes take their place if they are adjacent, and else come first.
  const size_t first = indexed.back() - indexed[0] + 1 == indexed.size() ? indexed[0] : 0;
  const size_t end = first + shape.size();
  sizes.insert(sizes.begin() + first, shape.begin(), shape.end());
  return {sizes, [=](Ints place) {
            const Ints in_indices(place.begin() + first, place.begin() + end);
            place.erase(place.begin() + first, place.begin() + end);
            for (const size_t dim : indexed) {
              place.insert(place.begin() + dim, index_at(grown(indices[dim], shape), in_indices));
            }
            return place;
          }};
}

inline std::vector<Tensor> copies_of(const TensorList& list) {
  std::vector<Tensor> tensors;
  for (const Tensor* tensor : list) {
    tensors.push_back(*tensor);
  }
  return tensors;
}

struct Planned {
  uint64_t* workspace;
  Executor** executor;
};

inline int plan_if(bool is_taken, Executor call, Planned planned) {
  return is_taken ? plan(std::move(call), planned.workspace, planned.executor)
                  : refuse(call.api, "the dtype is not supported");
}

// The last two parameters of phase 1.
#define PLANNED uint64_t *workspace, Executor **executor

}  // namespace fake
