// Several moves into one tensor, done a block at a time, so that what they share stays in cache.
#pragma once

#include <vector>

#include "window/move.h"

namespace cann_ops::cpu {

// The views are not empty, and count elements from `source` and from the shared target.
struct Piece {
  const void* source;
  View from;
  View to;
};

// The pieces have one rank.
void move_pieces(const std::vector<Piece>& pieces, void* target, int64_t width);

// Fills a contiguous target with zeros, but for a window, which gets the values. The window is
// ascending and not empty.
void move_into_zeros(const void* source, const View& values, void* target,
                     const Window<int64_t>& window, int64_t width);

}  // namespace cann_ops::cpu
