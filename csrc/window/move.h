// A window as a nest of loops over bytes, with as few axes as its strides allow.
#pragma once

#include <cstdint>

#include "window/window.h"

namespace cann_ops {

struct Axis {
  int64_t length;
  int64_t source_stride;
  int64_t target_stride;
};

// One more axis than a tensor has, for the bytes of an element.
using Axes = InlineVector<Axis, kMaxRank + 1>;

// Offsets and strides count bytes. The last axis is the run: the bytes that lie side by side in
// both source and target. Every other axis is longer than 1.
struct Move {
  int64_t source_offset = 0;
  int64_t target_offset = 0;
  Axes axes;
};

// Copies a window, which is not empty, to a window of the same lengths in a contiguous tensor.
// Strides count elements of `width` bytes.
inline Move copy_between(const Window<int64_t>& source, const int64_t* source_strides,
                         const Window<int64_t>& target, int64_t width) {
  Move copy;
  copy.axes.push_back({width, 1, 1});
  int64_t target_pitch = width;
  for (size_t dim = source.size(); dim-- > 0;) {
    const int64_t source_pitch = source_strides[dim] * width;
    copy.source_offset += source[dim].start * source_pitch;
    copy.target_offset += target[dim].start * target_pitch;
    if (source[dim].length > 1) {
      const Axis axis{source[dim].length, source[dim].step * source_pitch,
                      target[dim].step * target_pitch};
      Axis& inner = copy.axes.back();
      if (axis.source_stride == inner.length * inner.source_stride &&
          axis.target_stride == inner.length * inner.target_stride) {
        inner.length *= axis.length;
      } else {
        copy.axes.push_back(axis);
      }
    }
    target_pitch *= target[dim].size;
  }
  std::reverse(copy.axes.begin(), copy.axes.end());
  return copy;
}

// Copies a window of a strided tensor into a contiguous one.
inline Move gather(const Window<int64_t>& window, const int64_t* strides, int64_t width) {
  return copy_between(window, strides, whole_window(lengths(window)), width);
}

// Copies a strided tensor into a window of a contiguous one.
inline Move scatter(const Window<int64_t>& window, const int64_t* strides, int64_t width) {
  return copy_between(whole_window(lengths(window)), strides, window, width);
}

inline int64_t total_bytes(const Axes& axes) {
  int64_t bytes = 1;
  for (const Axis& axis : axes) {
    bytes *= axis.length;
  }
  return bytes;
}

}  // namespace cann_ops
