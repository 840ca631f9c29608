// Every op reads a window of its input. The bounds are worked out here, and for symbols in
// window/symbolic.h.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "window/inline_vector.h"

namespace cann_ops {

// CANN's limit, kept on every device so that what runs on a laptop runs on an NPU.
constexpr size_t kMaxRank = 8;

// The indices start, start + step, ..., `length` of them, on an axis of `size`.
template <class Int>
struct Range {
  Int size;
  Int start;
  Int step;
  Int length;
};

template <class Int>
using Window = InlineVector<Range<Int>, kMaxRank>;

template <class Int>
using Shape = InlineVector<Int, kMaxRank>;

// Longer than any axis, yet safe for another runtime to multiply by a stride.
constexpr int64_t kLongestStep = int64_t{1} << 40;

// The axis counted from the front, or nothing if the rank lacks it. Rank 0 counts as rank 1.
inline std::optional<size_t> wrapped(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(std::max<size_t>(rank, 1));
  if (axis < -count || axis >= count) {
    return std::nullopt;
  }
  return axis < 0 ? axis + count : axis;
}

// Rounds span / |step| up. Neither a step of INT64_MAX nor one of INT64_MIN may overflow.
inline int64_t count_steps(int64_t span, int64_t step) {
  if (span == 0) {
    return 0;
  }
  const int64_t whole_steps = (span - 1) / step;
  return 1 + (step < 0 ? -whole_steps : whole_steps);
}

// The indices that Python's [start:end:step] takes from `size` items. The step is not zero.
inline Range<int64_t> slice_range(int64_t size, int64_t start, int64_t end, int64_t step) {
  const int64_t lowest = step > 0 ? 0 : -1;
  const auto clamped = [&](int64_t bound) {
    return std::clamp(bound < 0 ? bound + size : bound, lowest, size + lowest);
  };
  const int64_t span = step > 0 ? clamped(end) - clamped(start) : clamped(start) - clamped(end);
  return {size, clamped(start), step, count_steps(std::max<int64_t>(span, 0), step)};
}

template <class Int>
Range<Int> reversed_range(const Int& size) {
  return {size, size - 1, -1, size};
}

template <class Sizes>
auto whole_window(const Sizes& sizes) {
  Window<std::decay_t<decltype(sizes[0])>> window;
  for (const auto& size : sizes) {
    window.push_back({size, 0, 1, size});
  }
  return window;
}

// The shape of what the window holds.
template <class Int>
Shape<Int> lengths(const Window<Int>& window) {
  Shape<Int> shape;
  for (const Range<Int>& range : window) {
    shape.push_back(range.length);
  }
  return shape;
}

// The shape of the tensor that the window looks into.
template <class Int>
Shape<Int> sizes(const Window<Int>& window) {
  Shape<Int> shape;
  for (const Range<Int>& range : window) {
    shape.push_back(range.size);
  }
  return shape;
}

inline int64_t product(const Shape<int64_t>& sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) {
    count *= size;
  }
  return count;
}

// The shape that both broadcast to, if any.
inline std::optional<Shape<int64_t>> broadcast_sizes(Shape<int64_t> a, Shape<int64_t> b) {
  if (a.size() < b.size()) {
    std::swap(a, b);
  }
  for (size_t dim = 0; dim < b.size(); ++dim) {
    int64_t& size = a[a.size() - b.size() + dim];
    if (size != 1 && b[dim] != 1 && size != b[dim]) {
      return std::nullopt;
    }
    size = size == 1 ? b[dim] : size;
  }
  return a;
}

// Whether a tensor of these sizes leaves room in int64 for its strides in bytes, and for scratch.
inline bool fits_in_memory(const Shape<int64_t>& sizes, int64_t width) {
  constexpr int64_t kMostBytes = int64_t{1} << 58;
  int64_t bytes = width;
  return std::none_of(sizes.begin(), sizes.end(), [&](int64_t size) {
    return __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) || bytes > kMostBytes;
  });
}

inline bool is_empty(const Window<int64_t>& window) {
  return std::any_of(window.begin(), window.end(), [](auto& range) { return range.length == 0; });
}

inline bool is_whole(const Window<int64_t>& window) {
  return std::all_of(window.begin(), window.end(),
                     [](auto& range) { return range.length == range.size; });
}

inline bool is_reversed(const Range<int64_t>& range) { return range.step < 0 && range.length > 1; }

// The same indices in ascending order, with a step of 1 where the step does not matter.
inline Range<int64_t> ascending(const Range<int64_t>& range) {
  if (range.length <= 1) {
    return {range.size, range.length == 0 ? 0 : range.start, 1, range.length};
  }
  if (range.step > 0) {
    return range;
  }
  return {range.size, range.start + (range.length - 1) * range.step, -range.step, range.length};
}

inline Window<int64_t> ascending(Window<int64_t> window) {
  for (Range<int64_t>& range : window) {
    range = ascending(range);
  }
  return window;
}

// One past the last index of an ascending range.
inline int64_t end_of(const Range<int64_t>& range) {
  return range.start + (range.length - 1) * range.step + 1;
}

}  // namespace cann_ops
