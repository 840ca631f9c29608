// The argument rules that ops share. Every device runs this same code.
#pragma once

#include <ATen/core/Tensor.h>

#include <bitset>

#include "window/symbolic.h"

namespace cann_ops {

inline void check_input(const char* op, const at::Tensor& self) {
  TORCH_CHECK(self.layout() == at::kStrided, op,
              ": the input must be a dense (strided) tensor, but got layout ", self.layout());
  TORCH_CHECK(!self.is_quantized(), op, ": the input must not be quantized, but got dtype ",
              self.scalar_type());
  TORCH_CHECK(!self.is_nested(), op, ": the input must have one shape, but got a nested tensor");
}

template <class Int>
Window<Int> checked_whole_window(const char* op, c10::ArrayRef<Int> sizes) {
  TORCH_CHECK(sizes.size() <= kMaxRank, op, ": the input must have rank at most ", kMaxRank,
              ", but got rank ", sizes.size());
  return whole_window(sizes);
}

// Returns the axes counted from the front.
inline Shape<int64_t> checked_axes(const char* op, const char* name, at::IntArrayRef axes,
                                   int64_t rank) {
  TORCH_CHECK(rank > 0 || axes.empty(), op, ": ", name,
              " must be empty for an input of rank 0, but got ", axes);
  Shape<int64_t> wrapped;
  std::bitset<kMaxRank> seen;
  for (const int64_t axis : axes) {
    TORCH_CHECK(-rank <= axis && axis < rank, op, ": ", name, " must be in the range [", -rank,
                ", ", rank - 1, "], but got ", axis, " in ", axes);
    const int64_t dim = axis < 0 ? axis + rank : axis;
    TORCH_CHECK(!seen[dim], op, ": ", name, " must not repeat an axis, but got ", axes,
                ", which names axis ", dim, " twice");
    seen.set(dim);
    wrapped.push_back(dim);
  }
  return wrapped;
}

// A value as a message shows it: while tracing, the number behind the symbol, as in eager mode.
inline c10::SymInt shown(const c10::SymInt& value) {
  return value.has_hint() ? c10::SymInt(value.guard_int(__FILE__, __LINE__)) : value;
}

template <class Int>
Int as(const c10::SymInt& value) {
  if constexpr (std::is_same_v<Int, int64_t>) {
    return value.guard_int(__FILE__, __LINE__);
  } else {
    return value;
  }
}

// The window of a slice, for any steps that `check_step(index, step)` lets through.
template <class Int, class CheckStep>
Window<Int> slice_window(const char* op, c10::ArrayRef<Int> sizes, c10::SymIntArrayRef starts,
                         c10::SymIntArrayRef ends, at::IntArrayRef axes, c10::SymIntArrayRef steps,
                         CheckStep check_step) {
  Window<Int> window = checked_whole_window(op, sizes);
  const size_t count = starts.size();
  TORCH_CHECK(ends.size() == count && axes.size() == count && steps.size() == count, op,
              ": starts, ends, axes and steps must have the same length, but got lengths ", count,
              ", ", ends.size(), ", ", axes.size(), " and ", steps.size());
  const auto dims = checked_axes(op, "axes", axes, static_cast<int64_t>(sizes.size()));
  for (size_t i = 0; i < count; ++i) {
    check_step(i, steps[i]);
    window[dims[i]] =
        slice_range(sizes[dims[i]], as<Int>(starts[i]), as<Int>(ends[i]), as<Int>(steps[i]));
  }
  return window;
}

}  // namespace cann_ops
