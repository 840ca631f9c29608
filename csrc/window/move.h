// Every op copies a view of one buffer to a view of another. A move is that copy as a nest of loops
// over bytes, with as few axes as the strides allow.
#pragma once

#include <cstdint>

#include "window/window.h"

namespace cann_ops {

// The offset and the strides count elements. A stride may be negative.
struct View {
  int64_t offset = 0;
  Shape<int64_t> sizes;
  Shape<int64_t> strides;
};

inline View contiguous_view(const Shape<int64_t>& sizes) {
  View view{0, sizes, sizes};
  int64_t stride = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    view.strides[dim] = stride;
    stride *= sizes[dim];
  }
  return view;
}

// What a window that is not empty shows of a view.
inline View through(const Window<int64_t>& window, View view) {
  for (size_t dim = 0; dim < window.size(); ++dim) {
    view.offset += window[dim].start * view.strides[dim];
    view.sizes[dim] = window[dim].length;
    // A step that is never taken may be large enough to overflow.
    view.strides[dim] *= window[dim].length > 1 ? window[dim].step : 1;
  }
  return view;
}

// The view, reversed along each axis on which `model` runs backwards.
inline View mirrored(View view, const View& model) {
  for (size_t dim = 0; dim < view.sizes.size(); ++dim) {
    if (model.strides[dim] < 0) {
      view.offset += (view.sizes[dim] - 1) * view.strides[dim];
      view.strides[dim] = -view.strides[dim];
    }
  }
  return view;
}

// The first and the last element that a view touches. It is not empty.
struct Reach {
  int64_t lowest;
  int64_t highest;
};

inline Reach reach_of(const View& view) {
  Reach reach{view.offset, view.offset};
  for (size_t dim = 0; dim < view.sizes.size(); ++dim) {
    const int64_t distance = (view.sizes[dim] - 1) * view.strides[dim];
    (distance < 0 ? reach.lowest : reach.highest) += distance;
  }
  return reach;
}

struct Axis {
  int64_t length;
  int64_t source_stride;
  int64_t target_stride;
};

// One more axis than a tensor has, for the bytes of an element.
using Axes = InlineVector<Axis, kMaxRank + 1>;

// Offsets and strides count bytes. The last axis is the run: the bytes that lie side by side in
// both source and target. Every other axis is longer than 1, and they are sorted by their target
// strides, which are positive.
struct Move {
  int64_t source_offset = 0;
  int64_t target_offset = 0;
  Axes axes;
};

// The views have the same sizes, none of them 0, and elements of `width` bytes.
inline Move move_between(const View& source, const View& target, int64_t width) {
  Move move{source.offset * width, target.offset * width, {}};
  Axes sorted;
  for (size_t dim = 0; dim < source.sizes.size(); ++dim) {
    if (source.sizes[dim] == 1) {
      continue;
    }
    Axis axis{source.sizes[dim], source.strides[dim] * width, target.strides[dim] * width};
    if (axis.target_stride < 0) {
      move.source_offset += (axis.length - 1) * axis.source_stride;
      move.target_offset += (axis.length - 1) * axis.target_stride;
      axis = {axis.length, -axis.source_stride, -axis.target_stride};
    }
    sorted.push_back(axis);
    for (size_t at = sorted.size() - 1; at > 0; --at) {
      if (sorted[at - 1].target_stride < sorted[at].target_stride) {
        std::swap(sorted[at - 1], sorted[at]);
      }
    }
  }
  sorted.push_back({width, 1, 1});
  for (const Axis& axis : sorted) {
    if (!move.axes.empty() && move.axes.back().source_stride == axis.length * axis.source_stride &&
        move.axes.back().target_stride == axis.length * axis.target_stride) {
      move.axes.back() = {move.axes.back().length * axis.length, axis.source_stride,
                          axis.target_stride};
    } else {
      move.axes.push_back(axis);
    }
  }
  return move;
}

inline int64_t total_bytes(const Axes& axes) {
  int64_t bytes = 1;
  for (const Axis& axis : axes) {
    bytes *= axis.length;
  }
  return bytes;
}

}  // namespace cann_ops
