// On the CPU: x[index] with one integer index, and index_select.
#include <ATen/EmptyTensor.h>
#include <ATen/TensorIterator.h>
#include <ATen/TensorUtils.h>

#include "aten/cpu/thresholds.h"
#include "aten/operands.h"
#include "aten/routed.h"
#include "cpu/parallel.h"
#include "device/cpu.h"

namespace cann_ops::aten {
namespace {

bool is_index(const at::Tensor& index) {
  return (index.dtype() == at::kLong || index.dtype() == at::kInt) && index.is_cpu() &&
         is_ordinary(index) && index.is_contiguous() && index.numel() > 0;
}

// The indices as int64 and counted from the front, in `copy` if they were not given so. It is null
// if one lies outside [least, size), so that torch reports that.
template <class Int>
const int64_t* checked(const at::Tensor& index, int64_t least, int64_t size,
                       std::vector<int64_t>& copy) {
  const c10::ArrayRef<Int> given(index.const_data_ptr<Int>(), index.numel());
  if constexpr (std::is_same_v<Int, int64_t>) {
    if (std::all_of(given.begin(), given.end(), [=](Int at) { return at >= 0 && at < size; })) {
      return given.data();
    }
  }
  copy.assign(given.begin(), given.end());
  bool are_inside = true;
  for (int64_t& place : copy) {
    are_inside &= place >= least && place < size;
    place += place < 0 ? size : 0;
  }
  return are_inside ? copy.data() : nullptr;
}

// The elements that each index selects, if the call is large enough to be worth a look.
int64_t slice_size(const at::Tensor& self, size_t dim, const at::Tensor& index) {
  if (!has_fixed_strides(self) || self.numel() == 0 || dim >= self.sizes().size()) {
    return 0;
  }
  const int64_t slice = self.numel() / self.sizes()[dim];
  const int64_t run = self.is_contiguous() ? self.strides()[dim] : dense_length(self, dim);
  if (!fits_in_memory({slice, index.numel()}, self.element_size()) ||
      is_small(slice * index.numel() * self.element_size()) ||
      (self.scalar_type() == at::kBool && run >= long_run_of(self) && !is_forced())) {
    return 0;
  }
  return is_index(index) && is_ordinary(self) && !may_hold_odd_bools(self, slice * index.numel())
             ? slice
             : 0;
}

// `to` has one axis, `dim`, for all of the index. `allocate` gives the result and that view.
template <class Allocate>
at::Tensor picked(const at::Tensor& self, size_t dim, const at::Tensor& index, bool wraps,
                  const Allocate& allocate) {
  View from = view_of(self);
  from.sizes[dim] = index.numel();
  auto [result, to] = allocate(from.sizes);
  if (!result.defined()) {
    return {};
  }
  const int64_t width = self.element_size();
  const Axis indexed{index.numel(), from.strides[dim] * width, to.strides[dim] * width};
  from.sizes[dim] = to.sizes[dim] = 1;
  const Move slice = move_between(from, to, width);
  if (!cpu::is_quick_to_pick(slice, indexed) && !is_forced()) {
    return {};
  }
  const int64_t size = self.sizes()[dim];
  const int64_t least = wraps ? -size : 0;
  std::vector<int64_t> copy;
  const int64_t* const indices = index.dtype() == at::kLong
                                     ? checked<int64_t>(index, least, size, copy)
                                     : checked<int32_t>(index, least, size, copy);
  if (indices == nullptr) {
    return {};
  }
  CANN_OPS_SHOW_IN_PROFILE();
  Cpu::prepare(result);
  cpu::parallel_pick(self.storage().data(), result.mutable_data_ptr(), slice, indexed, indices);
  return result;
}

// torch lays the result out after the source and the index, both broadcast to its shape.
at::Tensor allocate_as_index_does(const at::Tensor& self, size_t dim, const at::Tensor& index) {
  View source{self.storage_offset(), {}, {}};
  at::DimVector index_sizes;
  for (size_t axis = 0; axis < self.sizes().size(); ++axis) {
    for (const int64_t size : axis == dim ? index.sizes() : self.sizes().slice(axis, 1)) {
      source.sizes.push_back(size);
      source.strides.push_back(axis == dim ? 0 : self.strides()[axis]);
      index_sizes.push_back(axis == dim ? size : 1);
    }
  }
  // Even the strides of axes of size 1 count, so they must be those of torch's own reshape.
  const auto strides = at::detail::computeStride(index.sizes(), index.strides(), index_sizes);
  if (!strides) {
    return {};
  }
  const View aligned{index.storage_offset(), Shape<int64_t>::of(index_sizes),
                     Shape<int64_t>::of(*strides)};
  return at::TensorIteratorConfig()
      .check_all_same_dtype(false)
      .declare_static_dtype_and_device(self.scalar_type(), at::kCPU)
      .add_owned_output(at::Tensor())
      .add_owned_const_input(viewed(self, source))
      .add_owned_const_input(viewed(index, aligned))
      .build()
      .output();
}

// The result with the index's axes as one, if they lie so.
std::optional<View> with_one_axis(const at::Tensor& result, size_t dim, size_t index_rank,
                                  const Shape<int64_t>& sizes) {
  View to{0, sizes, sizes};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    to.strides[axis] = result.strides()[axis <= dim ? axis : axis + index_rank - 1];
  }
  int64_t inner = 1;
  for (size_t axis = dim + index_rank; axis-- > dim; inner *= result.sizes()[axis]) {
    if (inner == 1) {
      to.strides[dim] = result.strides()[axis];
    } else if (result.sizes()[axis] > 1 && result.strides()[axis] != inner * to.strides[dim]) {
      return std::nullopt;
    }
  }
  return to;
}

}  // namespace

at::Tensor index_on_cpu(const at::Tensor& self, const c10::List<std::optional<at::Tensor>>& all) {
  at::Tensor index;
  size_t dim = 0;
  for (size_t axis = 0; axis < all.size(); ++axis) {
    if (const std::optional<at::Tensor> given = all[axis]; given && given->defined()) {
      if (index.defined()) {
        return {};
      }
      index = *given;
      dim = axis;
    }
  }
  const int64_t slice = index.defined() ? slice_size(self, dim, index) : 0;
  if (slice == 0 || all.size() > self.sizes().size() || index.dim() == 0 ||
      self.sizes().size() + index.sizes().size() - 1 > kMaxRank) {
    return {};
  }
  const cpu::OneThread as_in_torch(slice * index.numel() <= cpu::kSerialElements);
  return picked(self, dim, index, true, [&](const Shape<int64_t>& sizes) {
    const at::Tensor result = allocate_as_index_does(self, dim, index);
    const auto to =
        result.defined() ? with_one_axis(result, dim, index.dim(), sizes) : std::nullopt;
    return to ? std::pair(result, *to) : std::pair(at::Tensor(), View());
  });
}

at::Tensor index_select_on_cpu(const at::Tensor& self, int64_t axis, const at::Tensor& index) {
  const auto dim = wrapped(axis, self.dim());
  if (!dim || index.dim() != 1 || self.dim() == 0 || !has_fixed_strides(self)) {
    return {};
  }
  // torch copies contiguous runs on the first two axes with memcpy, and single floats in a loop.
  const int64_t run = self.strides()[*dim] * self.element_size();
  // For the second axis it first makes the source contiguous, which pays if that axis is innermost.
  const bool transposes_first = *dim == 1 && !self.is_contiguous() && self.strides()[1] == 1 &&
                                index.numel() > std::max<int64_t>(self.sizes()[1] / 2, kFewIndices);
  const int64_t runs = index.numel() * (*dim == 1 ? self.sizes()[0] : 1);
  const bool has_long_runs = self.is_contiguous() && *dim <= 1 && run >= long_run_of(self) &&
                             !is_ours_anyway(run * runs, self.scalar_type());
  const bool suits_torch =
      self.dim() == 1 || index.numel() == 1 || transposes_first || has_long_runs;
  const int64_t slice = suits_torch && !is_forced() ? 0 : slice_size(self, *dim, index);
  if (slice == 0) {
    return {};
  }
  const bool is_serial = *dim == 1 ? self.is_contiguous() || self.numel() <= cpu::kSerialElements
                                   : self.dim() == 1 || slice == cpu::kSerialElements;
  const cpu::OneThread as_in_torch(is_serial || slice * index.numel() <= cpu::kSerialElements);
  return picked(self, *dim, index, false, [&](const Shape<int64_t>& sizes) {
    return std::pair(at::Tensor(at::detail::empty_cpu(as_array(sizes), self.scalar_type())),
                     contiguous_view(sizes));
  });
}

}  // namespace cann_ops::aten
