#include "route/route.h"

#include <cstdlib>

#include "route/label.h"
#include "window/move.h"

namespace cann_ops::route {
namespace {

// CANN 9.0 computes the length of a sliced axis in float32, which is exact up to here.
constexpr int64_t kMaxSlicedSpan = int64_t{1} << 24;

Shape<int64_t> contiguous_strides(const Shape<int64_t>& sizes) {
  return contiguous_view(sizes).strides;
}

View strided(const Shape<int64_t>& sizes, const int64_t* strides) {
  View view{0, sizes, sizes};
  std::copy_n(strides, sizes.size(), view.strides.begin());
  return view;
}

Move gather(const Window<int64_t>& window, const int64_t* strides, int64_t width) {
  return move_between(through(window, strided(sizes(window), strides)),
                      contiguous_view(lengths(window)), width);
}

Move scatter(const Window<int64_t>& window, const int64_t* strides, int64_t width) {
  return move_between(strided(lengths(window), strides),
                      through(window, contiguous_view(sizes(window))), width);
}

// The window split in two: first pick its elements in rising order, then reverse some axes.
Window<int64_t> picking(Window<int64_t> window) {
  std::transform(window.begin(), window.end(), window.begin(), ascending);
  return window;
}

Window<int64_t> reversal(Window<int64_t> window) {
  for (Range<int64_t>& range : window) {
    range = is_reversed(range) ? reversed_range(range.length)
                               : Range<int64_t>{range.length, 0, 1, range.length};
  }
  return window;
}

bool reverses(const Move& copy) {
  return std::any_of(copy.axes.begin(), copy.axes.end(),
                     [](const Axis& axis) { return axis.source_stride < 0; });
}

bool is_contiguous(const Window<int64_t>& window, const Input& input) {
  return gather(window, input.strides, input.width).axes.size() == 1;
}

// aclnnInplaceCopy, or aclnnFlip where the source runs backwards. CANN takes no negative strides.
Call strided_call(const Move& copy, const Input& input, Buffer from, Buffer to, const Chip& chip,
                  const char* reason) {
  Call call;
  call.api = reverses(copy) ? Api::kFlip : Api::kCopy;
  call.reason = reason;
  Axes outer = copy.axes;
  Layout layout{outer.pop_back().length, 0, outer.size()};
  int64_t lowest = input.offset * input.width + copy.source_offset;
  for (const Axis& axis : outer) {
    lowest += std::min<int64_t>(axis.source_stride * (axis.length - 1), 0);
    layout.alignment |= std::abs(axis.source_stride) | axis.target_stride;
  }
  layout.alignment |= lowest | copy.target_offset;
  call.label = choose_label(call.api, input, layout, chip);

  const int64_t width = call.label.width;
  if (layout.run > width || outer.empty()) {
    outer.push_back({layout.run / width, width, width});
  }
  call.source = {from, lowest / width, {}, {}};
  call.target = {to, copy.target_offset / width, {}, {}};
  for (const Axis& axis : outer) {
    if (axis.source_stride < 0) {
      call.axes.push_back(static_cast<int64_t>(call.source.sizes.size()));
    }
    call.source.sizes.push_back(axis.length);
    call.source.strides.push_back(std::abs(axis.source_stride) / width);
    call.target.strides.push_back(axis.target_stride / width);
  }
  call.target.sizes = call.source.sizes;
  return call;
}

// aclnnSliceV2 for an ascending window of a contiguous input, if the rank allows it.
std::optional<Call> slice_call(const Window<int64_t>& window, const Input& input, Buffer to,
                               const Chip& chip) {
  // Only untouched neighbours merge: merging into a sliced axis would lengthen its span.
  Window<int64_t> outer;
  for (const Range<int64_t>& range : window) {
    if (range.length == range.size && !outer.empty() && outer.back().length == outer.back().size) {
      outer.back().length = outer.back().size *= range.size;
    } else if (range.size > 1) {
      outer.push_back(range);
    }
  }
  const int64_t offset = input.offset * input.width;
  int64_t run = input.width;
  if (outer.back().length == outer.back().size) {
    run *= outer.pop_back().size;
  }

  Call call;
  call.api = Api::kSliceV2;
  call.reason = "one call slices every axis of a contiguous input";
  call.label = choose_label(call.api, input, {run, offset, outer.size()}, chip);
  if (!runs_on_ai_core(call.api, call.label.dtype, chip)) {
    return std::nullopt;
  }
  if (const int64_t inner = run / call.label.width; inner > 1) {
    outer.push_back({inner, 0, 1, inner});
  }
  call.source = {Buffer::kInput, offset / call.label.width, sizes(outer),
                 contiguous_strides(sizes(outer))};
  call.target = {to, 0, lengths(outer), contiguous_strides(lengths(outer))};
  for (size_t dim = 0; dim < outer.size(); ++dim) {
    if (outer[dim].length != outer[dim].size) {
      call.axes.push_back(static_cast<int64_t>(dim));
      call.starts.push_back(outer[dim].start);
      call.ends.push_back(end_of(outer[dim]));
      call.steps.push_back(outer[dim].step);
    }
  }
  return call;
}

// Copies an ascending window of the input into a contiguous buffer.
Call pick(const Window<int64_t>& window, const Input& input, Buffer to, const Chip& chip) {
  const auto too_long = [](const Range<int64_t>& range) {
    return range.length != range.size && end_of(range) - range.start > kMaxSlicedSpan;
  };
  const char* reason = "aclnnSliceV2 has no description of this tensor within rank 8";
  if (is_whole(window)) {
    reason = "no axis is sliced, so this is a copy";
  } else if (!chip.has_slice) {
    reason = "this chip has no aclnnSliceV2";
  } else if (!is_contiguous(whole_window(sizes(window)), input)) {
    reason = "aclnnSliceV2 would first copy the whole non-contiguous input; this reads the window";
  } else if (std::any_of(window.begin(), window.end(), too_long)) {
    reason = "aclnnSliceV2 can miscount a span above 2^24";
  } else if (const auto slice = slice_call(window, input, to, chip)) {
    return *slice;
  }
  return strided_call(gather(window, input.strides, input.width), input, Buffer::kInput, to, chip,
                      reason);
}

bool on_ai_core(const Call& call, const Chip& chip) {
  return runs_on_ai_core(call.api, call.label.dtype, chip);
}

Call zero_call(const Window<int64_t>& window, const Input& values, const Chip& chip) {
  int64_t bytes = values.width;
  for (const Range<int64_t>& range : window) {
    bytes *= range.size;
  }
  Call call;
  call.api = Api::kZero;
  call.label = choose_label(call.api, values, {bytes, 0, 0}, chip);
  call.target.sizes.push_back(bytes / call.label.width);
  call.target.strides.push_back(1);
  return call;
}

}  // namespace

std::optional<Route> plan_read(const Window<int64_t>& window, const Input& input,
                               const Chip& chip) {
  Route route;
  if (is_empty(window)) {
    return route;
  }
  const Move direct = gather(window, input.strides, input.width);
  if (!reverses(direct)) {
    route.push_back(pick(picking(window), input, Buffer::kOutput, chip));
    return route;
  }
  if (!chip.has_flip) {
    return std::nullopt;
  }
  const Call flip = strided_call(direct, input, Buffer::kInput, Buffer::kOutput, chip,
                                 "one call reverses every axis");
  const bool needs_no_slice = is_whole(window) || is_contiguous(picking(window), input);
  if (needs_no_slice && on_ai_core(flip, chip)) {
    route.push_back(flip);
    return route;
  }
  const Shape<int64_t> strides = contiguous_strides(lengths(window));
  const Input scratch{input.dtype, input.width, 0, strides.data()};
  const Call second = strided_call(gather(reversal(window), scratch.strides, scratch.width),
                                   scratch, Buffer::kScratch, Buffer::kOutput, chip,
                                   "only the elements picked by the first call are reversed");
  if (needs_no_slice && !on_ai_core(second, chip)) {
    route.push_back(flip);
    return route;
  }
  route.push_back(pick(picking(window), input, Buffer::kScratch, chip));
  if (needs_no_slice) {
    route.back().reason = "an aligned, contiguous copy lets the flip run on the AI Core";
  }
  route.push_back(second);
  return route;
}

std::optional<Route> plan_write(const Window<int64_t>& window, const Input& values,
                                const Chip& chip) {
  if (is_whole(window)) {
    return plan_read(window, values, chip);
  }
  Route route;
  if (is_empty(whole_window(sizes(window)))) {
    return route;
  }
  route.push_back(zero_call(window, values, chip));
  if (is_empty(window)) {
    return route;
  }
  const Shape<int64_t> strides = contiguous_strides(lengths(window));
  Input source = values;
  Buffer from = Buffer::kInput;
  if (const Move flip = gather(reversal(window), values.strides, values.width); reverses(flip)) {
    if (!chip.has_flip) {
      return std::nullopt;
    }
    route.push_back(strided_call(flip, values, from, Buffer::kScratch, chip, ""));
    source = {values.dtype, values.width, 0, strides.data()};
    from = Buffer::kScratch;
  }
  route.push_back(strided_call(scatter(picking(window), source.strides, source.width), source, from,
                               Buffer::kOutput, chip, ""));
  return route;
}

}  // namespace cann_ops::route
