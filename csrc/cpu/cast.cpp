#include "cpu/cast.h"

#include <atomic>
#include <memory>

#include "cpu/parallel.h"
#include "cpu/threads.h"

namespace cann_ops::cpu {
namespace {

constexpr int64_t kTileBytes = 64 * int64_t{1024};
constexpr int64_t kShortestStretch = 32;  // elements
constexpr int64_t kMovedStretchBytes = 256;

using Stride = int64_t Axis::*;

// From the shortest stride on this side to the longest, with repeats last.
Axes sorted_by(Axes axes, Stride side) {
  const auto key = [&](const Axis& axis) { return static_cast<uint64_t>(axis.*side - 1); };
  std::sort(axes.begin(), axes.end(),
            [&](const Axis& a, const Axis& b) { return key(a) < key(b); });
  return axes;
}

Axes without_single_run(Axes axes) {
  if (axes.back().length == 1) {
    axes.pop_back();
  }
  return axes;
}

// How many of the sorted axes lie side by side on this side, and their elements.
std::pair<size_t, int64_t> stretch_of(const Axes& axes, Stride side) {
  size_t count = 0;
  int64_t elements = 1;
  for (; count < axes.size() && axes[count].*side == elements; ++count) {
    elements *= axes[count].length;
  }
  return {count, elements};
}

bool can_convert_on(const Cast& cast, Stride side) {
  const Axes axes = sorted_by(without_single_run(cast.move.axes), side);
  return stretch_of(axes, side).second >= kShortestStretch;
}

// One side is converted, in stretches, to or from a tile that has its order. The other is moved.
class Tiles {
 public:
  explicit Tiles(const Cast& cast) : cast_(cast) {
    // Moving is the dearer step, so it gets the narrower elements if it can.
    converts_first_ = cast.target_width <= cast.source_width
                          ? can_convert_on(cast, &Axis::source_stride)
                          : !can_convert_on(cast, &Axis::target_stride);
    converted_ = converts_first_ ? &Axis::source_stride : &Axis::target_stride;
    moved_ = converts_first_ ? &Axis::target_stride : &Axis::source_stride;
    width_ = converts_first_ ? cast.target_width : cast.source_width;
    axes_ = sorted_by(without_single_run(cast.move.axes), converted_);
    for (size_t dim = 0; dim < axes_.size(); ++dim) {
      chunks_.push_back(1);
    }
    grow_along(moved_, kMovedStretchBytes / width_);
    if (!converts_first_) {  // so that each thread gets whole rows of the target
      chunks_.back() = std::min(chunks_.back(), count_steps(axes_.back().length, thread_count()));
    }
    grow_along(converted_, kTileBytes / width_);
  }

  int64_t count() const {
    int64_t tiles = 1;
    for (size_t dim = 0; dim < axes_.size(); ++dim) {
      tiles *= count_steps(axes_[dim].length, chunks_[dim]);
    }
    return tiles;
  }

  int64_t scratch_bytes() const { return 2 * product(chunks_) * width_; }

  bool run(int64_t tile, const char* source, char* target, char* scratch) const {
    Axes part = axes_;
    View in_moved{converts_first_ ? cast_.move.target_offset : cast_.move.source_offset, {}, {}};
    int64_t start = converts_first_ ? cast_.move.source_offset : cast_.move.target_offset;
    for (size_t dim = 0; dim < part.size(); ++dim) {
      const int64_t steps = count_steps(part[dim].length, chunks_[dim]);
      // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no axis is empty
      const int64_t first = tile % steps * chunks_[dim];
      tile /= steps;
      part[dim].length = std::min(chunks_[dim], part[dim].length - first);
      start += first * part[dim].*converted_;
      in_moved.offset += first * part[dim].*moved_;
      in_moved.sizes.push_back(part[dim].length);
      in_moved.strides.push_back(part[dim].*moved_);
    }
    const auto [joined, stretch] = stretch_of(part, converted_);
    // Stretches that lie a multiple of 1 KiB apart would share a few cache sets.
    const int64_t pitch = stretch + (stretch * width_ % 512 == 0 ? 64 / width_ : 0);
    View in_tile{0, in_moved.sizes, in_moved.sizes};
    for (int64_t dim = 0, stride = 1; dim < static_cast<int64_t>(part.size()); ++dim) {
      in_tile.strides[dim] = dim == static_cast<int64_t>(joined) ? stride = pitch : stride;
      stride *= part[dim].length;
    }

    if (!converts_first_) {
      move_here(source, scratch, move_between(in_moved, in_tile, width_));
    }
    bool is_plain = true;
    std::array<int64_t, kMaxRank> index{};
    for (int64_t row = 0, rows = product(in_tile.sizes) / stretch; row < rows; ++row) {
      char* const held = scratch + row * pitch * width_;
      is_plain &= converts_first_
                      ? cast_.convert(source + start * cast_.source_width, held, stretch)
                      : cast_.convert(held, target + start * cast_.target_width, stretch);
      for (size_t dim = joined; dim < part.size(); ++dim) {
        start += part[dim].*converted_;
        if (++index[dim] < part[dim].length) {
          break;
        }
        start -= std::exchange(index[dim], 0) * part[dim].*converted_;
      }
    }
    if (converts_first_) {
      move_here(scratch, target, move_between(in_tile, in_moved, width_));
    }
    return is_plain;
  }

 private:
  // Enlarges the tile along this side's shortest strides, until it has about so many elements.
  void grow_along(Stride side, int64_t elements) {
    for (const Axis& axis : sorted_by(axes_, side)) {
      const auto is_it = [&](const Axis& own) { return own.target_stride == axis.target_stride; };
      int64_t& chunk = chunks_[std::find_if(axes_.begin(), axes_.end(), is_it) - axes_.begin()];
      const int64_t room = std::max(chunk, elements / (product(chunks_) / chunk));
      // Equal chunks leave no sliver at the end, and whole vectors no tail.
      const int64_t even = count_steps(axis.length, count_steps(axis.length, room));
      chunk = std::min(axis.length, even > 32 ? count_steps(even, 32) * 32 : even);
      if (chunk < axis.length) {
        return;
      }
    }
  }

  const Cast& cast_;
  bool converts_first_;
  Stride converted_;
  Stride moved_;
  int64_t width_;  // of an element in the tile
  Axes axes_;
  Shape<int64_t> chunks_;
};

}  // namespace

bool has_stretches(const Cast& cast) {
  // Wide elements with gaps would be gathered one by one, and torch converts them in that time.
  return can_convert_on(cast, &Axis::source_stride) ||
         (cast.source_width < 8 && can_convert_on(cast, &Axis::target_stride));
}

bool cast_in_tiles(const void* source, void* target, const Cast& cast) {
  const Tiles tiles(cast);
  std::atomic<bool> is_plain = true;
  share_out(tiles.count(), 1, [&](int64_t begin, int64_t end) {
    const std::unique_ptr<char[]> scratch(new char[tiles.scratch_bytes()]);
    for (int64_t tile = begin; tile < end && is_plain; ++tile) {
      if (!tiles.run(tile, static_cast<const char*>(source), static_cast<char*>(target),
                     scratch.get())) {
        is_plain = false;
      }
    }
  });
  return is_plain;
}

}  // namespace cann_ops::cpu
