// Reads a window into a new tensor: slices and flips.
#include "route/labels.h"

namespace cann_ops::route {
namespace {

// CANN 9.0 computes the length of a sliced axis in float32, which is exact up to here.
constexpr int64_t kMaxSlicedSpan = int64_t{1} << 24;

bool is_contiguous(const View& view) { return cann::is_contiguous({cann::Dtype::kOther, view}); }

// aclnnSliceV2 for an ascending window of a contiguous input.
Route slice(const Window<int64_t>& window, const Operand& input, Buffer to,
            const cann::Chip& chip) {
  // Only untouched neighbours merge: merging into a sliced axis would lengthen its span.
  Window<int64_t> outer;
  for (const Range<int64_t>& range : window) {
    if (range.length == range.size && !outer.empty() && outer.back().length == outer.back().size) {
      outer.back().length = outer.back().size *= range.size;
    } else if (range.size > 1) {
      outer.push_back(range);
    }
  }
  const int64_t offset = input.view.offset * input.width;
  const int64_t run =
      input.width * (outer.back().length == outer.back().size ? outer.pop_back().size : 1);

  const auto describe = [&](const Label& label, cann::Call& call) {
    const int64_t inner = run / label.width;
    if ((run | offset) % label.width != 0 || (inner > 1 && outer.size() == kMaxRank)) {
      return false;
    }
    Window<int64_t> axes = outer;
    if (inner > 1) {
      axes.push_back({inner, 0, 1, inner});
    }
    call.api = cann::Api::kSliceV2;
    call.source.view = contiguous_view(sizes(axes));
    call.source.view.offset = offset / label.width;
    call.target.view = contiguous_view(lengths(axes));
    for (size_t dim = 0; dim < axes.size(); ++dim) {
      if (axes[dim].length != axes[dim].size) {
        call.axes.push_back(static_cast<int64_t>(dim));
        call.starts.push_back(axes[dim].start);
        call.ends.push_back(end_of(axes[dim]));
        call.steps.push_back(axes[dim].step);
      }
    }
    return true;
  };
  return best_labelled(input, to, chip, "one call slices every axis of a contiguous input",
                       describe);
}

// Copies an ascending window of the input into a contiguous target.
Route pick(const Planner& planner, const Window<int64_t>& window, const Operand& input,
           const Operand& target) {
  const auto too_long = [](const Range<int64_t>& range) {
    return range.length != range.size && end_of(range) - range.start > kMaxSlicedSpan;
  };
  const char* why = "aclnnSliceV2 has no description of this tensor within rank 8";
  if (is_whole(window)) {
    why = "no axis is sliced, so this is a copy";
  } else if (!planner.chip().has(cann::Api::kSliceV2)) {
    why = "this chip has no aclnnSliceV2";
  } else if (!is_contiguous(input.view)) {
    why = "aclnnSliceV2 would first copy the whole non-contiguous input; this reads the window";
  } else if ((reach_of(input.view).highest + 1) * input.width > input.buffer.bytes) {
    why = "the storage has shrunk, and aclnnSliceV2 would be told of more than the window";
  } else if (std::any_of(window.begin(), window.end(), too_long)) {
    why = "aclnnSliceV2 can miscount a span above 2^24";
  } else if (Route route = slice(window, input, target.buffer, planner.chip());
             route.on_ai_core()) {
    return route;
  }
  return planner.one_call(input.seen_as(through(window, input.view)), target, why);
}

}  // namespace

Route plan_read(const Window<int64_t>& window, const Operand& input, const cann::Chip& chip) {
  if (is_empty(window)) {
    return {};
  }
  Planner planner(chip);
  const Operand output = contiguous_operand(input.dtype, input.width, lengths(window), kOutput);
  const Operand seen = input.seen_as(through(window, input.view));
  if (!descends(seen.view)) {
    return pick(planner, ascending(window), input, output);
  }
  Route direct = planner.move(seen, output, "one call reverses every axis");
  if (is_whole(window) || !is_contiguous(input.view) || is_contiguous(ascending(seen).view)) {
    return direct;
  }
  const Operand picked = planner.scratch(input, lengths(window));
  Route best = pick(planner, ascending(window), input, picked) +
               planner.move(picked.seen_as(mirrored(picked.view, seen.view)), output,
                            "only the elements picked by the first call are reversed");
  keep_better(best, std::move(direct));
  return best;
}

}  // namespace cann_ops::route
