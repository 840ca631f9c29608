#include "route/pads.h"

#include "route/labels.h"

namespace cann_ops::route {
namespace {

struct PaddedAxis {
  int64_t length;
  int64_t source_stride;  // in bytes
  int64_t before;
  int64_t after;

  int64_t padded_length() const { return before + length + after; }
};

using PaddedAxes = InlineVector<PaddedAxis, kMaxRank + 2>;

// Adds an inner axis, merged with those outside it where that is exact. An axis of length 1 always
// merges, which keeps the rank within one of the tensor's own.
void add_inner(PaddedAxes& axes, PaddedAxis axis) {
  for (; !axes.empty(); axes.pop_back()) {
    const PaddedAxis& outer = axes.back();
    const int64_t pitch = axis.padded_length();
    const bool continues =
        axis.length == 1 || outer.source_stride == axis.length * axis.source_stride;
    if (outer.length != 1 && (pitch != axis.length || !continues)) {
      break;
    }
    axis = {outer.length * axis.length,
            axis.length == 1 && outer.length != 1 ? outer.source_stride : axis.source_stride,
            outer.before * pitch + axis.before, outer.after * pitch + axis.after};
  }
  axes.push_back(axis);
}

// The last axis counts bytes.
PaddedAxes padded_axes(const Window<int64_t>& window, const Operand& values) {
  PaddedAxes axes;
  for (size_t dim = 0; dim < window.size(); ++dim) {
    const auto [size, start, step, length] = window[dim];
    add_inner(axes, {length, values.view.strides[dim] * values.width, start / step,
                     size / step - start / step - length});
    add_inner(axes, {1, 1, start % step, step - 1 - start % step});
  }
  add_inner(axes, {values.width, 1, 0, 0});
  return axes;
}

bool describe_pad(PaddedAxes axes, int64_t offset, int64_t width, cann::Call& call) {
  const PaddedAxis bytes = axes.pop_back();
  int64_t alignment = offset | bytes.length | bytes.before | bytes.after;
  for (const PaddedAxis& axis : axes) {
    alignment |= axis.source_stride;
  }
  if (bytes.padded_length() > width || axes.empty()) {
    axes.push_back({bytes.length / width, bytes.source_stride * width, bytes.before / width,
                    bytes.after / width});
  }
  if (alignment % width != 0 || (width > 1 && bytes.source_stride != 1) || axes.size() > kMaxRank) {
    return false;
  }
  call.api = cann::Api::kPad;
  call.source.view.offset = offset / width;
  Shape<int64_t> padded;
  for (const PaddedAxis& axis : axes) {
    call.source.view.sizes.push_back(axis.length);
    call.source.view.strides.push_back(axis.source_stride / width);
    padded.push_back(axis.padded_length());
  }
  call.target.view = contiguous_view(padded);
  for (; !axes.empty(); axes.pop_back()) {
    call.numbers.push_back(axes.back().before);
    call.numbers.push_back(axes.back().after);
  }
  return true;
}

}  // namespace

Window<int64_t> rounded_up(Window<int64_t> window) {
  for (Range<int64_t>& range : window) {
    range.size += (range.step - range.size % range.step) % range.step;
  }
  return window;
}

Route pad(const Window<int64_t>& window, const Operand& values, const Fill& fill, Buffer target,
          const cann::Chip& chip) {
  const PaddedAxes axes = padded_axes(window, values);
  return best_labelled(values, target, chip, "one pad writes the values and all that lies between",
                       [&](const Label& label, cann::Call& call) {
                         const auto bits = scalar_bits(fill, label);
                         call.fill = bits.value_or(0);
                         return bits && describe_pad(axes, values.view.offset * values.width,
                                                     label.width, call);
                       });
}

}  // namespace cann_ops::route
