// Copies and reversals between two views.
#include <cstdlib>

#include "route/labels.h"

namespace cann_ops::route {
namespace {

bool is_expanded(const View& view) {
  for (size_t dim = 0; dim < view.sizes.size(); ++dim) {
    if (view.sizes[dim] > 1 && view.strides[dim] == 0) {
      return true;
    }
  }
  return false;
}

// Whether the source's axes lie in memory in the order of the target's.
bool keeps_order(const Operand& source, const Operand& target) {
  const Axes axes = move_between(source.view, target.view, source.width).axes;
  return std::is_sorted(axes.begin(), axes.end(), [](const Axis& a, const Axis& b) {
    return std::abs(a.source_stride) > std::abs(b.source_stride);
  });
}

// Strides without gaps, in the order of the view's own.
Shape<int64_t> dense_strides(const View& view) {
  Shape<int64_t> strides = view.sizes;
  const auto place = [&](size_t dim) { return std::pair(std::abs(view.strides[dim]), dim); };
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    strides[dim] = 1;
    for (size_t inner = 0; inner < strides.size(); ++inner) {
      strides[dim] *= place(inner) < place(dim) ? view.sizes[inner] : 1;
    }
  }
  return strides;
}

}  // namespace

Route Planner::one_call(const Operand& source, const Operand& target, const char* why) const {
  const Move move = move_between(source.view, target.view, source.width);
  return best_labelled(source, target.buffer, chip_, why,
                       [&](const Label& label, cann::Call& call) {
                         const bool fits = describe_move(move, label, call);
                         call.api = call.axes.empty() ? cann::Api::kCopy : cann::Api::kFlip;
                         return fits;
                       });
}

Route Planner::cast(const Operand& source, const Operand& target) const {
  Step step{{},
            source.buffer,
            target.buffer,
            source.width == 1 ? "the AI Core has no kernel that does this to single bytes"
                              : "the numbers become bytes again",
            "float16 holds 0 to 255 exactly"};
  describe_move(move_between(source.view, target.view, 1), {cann::Dtype::kUInt8, 1}, step.call);
  const auto label = [](cann::Tensor& tensor, const Operand& operand) {
    tensor.dtype = operand.width == 1 ? cann::Dtype::kUInt8 : cann::Dtype::kFloat16;
    tensor.storage = operand.buffer.bytes / operand.width;
  };
  label(step.call.source, source);
  label(step.call.target, target);
  return only(std::move(step), chip_);
}

// An expanded source is then reversed before it grows, and a permuted one while its runs are long.
Route Planner::reverse_in_source_order(const Operand& source, const Operand& target) {
  View distinct = source.view;
  for (size_t dim = 0; dim < distinct.sizes.size(); ++dim) {
    distinct.sizes[dim] = distinct.strides[dim] == 0 ? 1 : distinct.sizes[dim];
  }
  Operand reversed = scratch(source, distinct.sizes);
  reversed.view.strides = dense_strides(distinct);
  View grown{0, source.view.sizes, reversed.view.strides};
  for (size_t dim = 0; dim < grown.sizes.size(); ++dim) {
    grown.strides[dim] = distinct.strides[dim] == 0 ? 0 : grown.strides[dim];
  }
  return move(source.seen_as(distinct), reversed, "the input is reversed as it lies in memory") +
         one_call(reversed.seen_as(grown), target, "the reversed elements take their places");
}

Route Planner::reverse_as_float16(const Operand& source, const Operand& target) {
  const Operand numbers = float16_scratch(source.view.sizes);
  const Operand reversed = float16_scratch(source.view.sizes);
  return cast(ascending(source), numbers) +
         one_call(numbers.seen_as(mirrored(numbers.view, source.view)), reversed,
                  "one call reverses every axis") +
         cast(reversed, target);
}

Route Planner::move(const Operand& source, const Operand& target, const char* why) {
  Route best = one_call(source, target, why);
  if (!descends(source.view) || (best.on_ai_core() && !is_expanded(source.view))) {
    return best;
  }
  const Operand aligned = scratch(source, source.view.sizes);
  keep_better(best,
              one_call(ascending(source), aligned,
                       "an aligned, contiguous copy lets the flip run on the AI Core") +
                  one_call(aligned.seen_as(mirrored(aligned.view, source.view)), target, why));
  if (is_expanded(source.view) || !keeps_order(source, target)) {
    keep_better(best, reverse_in_source_order(source, target));
  }
  if (source.width == 1) {
    keep_better(best, reverse_as_float16(source, target));
  }
  return best;
}

Route plan_copy(const Operand& source, const Operand& target, const cann::Chip& chip) {
  Route best =
      Planner(chip).move(source, target, "the axes are merged, and sorted by the target's strides");
  if (!best.on_ai_core()) {
    keep_better(best, copy_in_columns(source, target, chip));
  }
  return best;
}

}  // namespace cann_ops::route
