// Every op reads a window of its input. The bounds are worked out here, once, for int64_t and
// (with window/symbolic.h) for c10::SymInt.
#pragma once

#include <algorithm>
#include <cstdint>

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

template <class Int>
struct Arithmetic;

template <>
struct Arithmetic<int64_t> {
  static bool is_symbol(int64_t /*value*/) { return false; }
  static int64_t limit_step(int64_t step) { return step; }
  static bool surely_less(int64_t a, int64_t b) { return a < b; }
  static int64_t min(int64_t a, int64_t b) { return std::min(a, b); }
  static int64_t max(int64_t a, int64_t b) { return std::max(a, b); }
  // Rounds span / |step| up. Neither a step of INT64_MAX nor one of INT64_MIN may overflow.
  static int64_t count_steps(int64_t span, int64_t step) {
    if (span == 0) {
      return 0;
    }
    const int64_t whole_steps = (span - 1) / step;
    return 1 + (step < 0 ? -whole_steps : whole_steps);
  }
};

// A bound counted from the front. It may still lie off the axis, but not so far as to overflow.
template <class Int>
Int from_the_front(const Int& bound, const Int& size) {
  using Math = Arithmetic<Int>;
  if (Math::surely_less(size - 1, bound)) {
    return size;
  }
  if (Math::surely_less(bound, -size)) {
    return -1;
  }
  // A symbol can turn out to be any int64. A constant that gets here is small.
  const Int near = Math::is_symbol(bound) ? Math::min(Math::max(bound, -size - 1), size) : bound;
  const Int minus_one_if_negative = Math::max(Math::min(bound, 0), -1);
  return near - size * minus_one_if_negative;
}

// The indices that Python's [start:end:step] takes from `size` items. The step is not zero.
// A branch on a symbolic bound would become a guard and cost a recompilation, so the clamping
// uses only min and max.
template <class Int>
Range<Int> slice_range(const Int& size, const Int& start, const Int& end, const Int& step) {
  using Math = Arithmetic<Int>;
  const bool forward = step > 0;
  // The slice runs over what [low, high) shares with [0, size).
  const Int low = forward ? from_the_front(start, size) : from_the_front(end, size) + 1;
  const Int high = forward ? from_the_front(end, size) : from_the_front(start, size) + 1;
  const Int top = Math::min(high, size);
  // Not top - max(low, 0): in this form the last 6 of n rows are min(6, n), whose range torch sees.
  const Int span = Math::min(Math::min(high - low, size - low), top);
  const Int first = forward ? Math::max(low, 0) : top - 1;
  const Int limited = Math::limit_step(step);
  return {size, first, limited, Math::count_steps(Math::max(span, 0), limited)};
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

inline bool is_empty(const Window<int64_t>& window) {
  return std::any_of(window.begin(), window.end(), [](auto& range) { return range.length == 0; });
}

inline bool is_whole(const Window<int64_t>& window) {
  return std::all_of(window.begin(), window.end(),
                     [](auto& range) { return range.length == range.size; });
}

inline bool is_reversed(const Range<int64_t>& range) { return range.step < 0 && range.length > 1; }

// The same indices in rising order, with a step of 1 where the step does not matter.
inline Range<int64_t> ascending(const Range<int64_t>& range) {
  if (range.length <= 1) {
    return {range.size, range.length == 0 ? 0 : range.start, 1, range.length};
  }
  if (range.step > 0) {
    return range;
  }
  return {range.size, range.start + (range.length - 1) * range.step, -range.step, range.length};
}

// One past the last index of an ascending range.
inline int64_t end_of(const Range<int64_t>& range) {
  return range.start + (range.length - 1) * range.step + 1;
}

}  // namespace cann_ops
