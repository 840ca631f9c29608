// Sets every element of a view to one value.
#include "route/labels.h"

namespace cann_ops::route {
namespace {

using cann::Api;

Route set_with(Api api, const Operand& target, const Fill& fill, const cann::Chip& chip,
               const char* why) {
  const Move move = move_between(target.view, target.view, target.width);
  return best_labelled(target, target.buffer, chip, why, [&](const Label& label, cann::Call& call) {
    const auto bits = scalar_bits(fill, label);
    call.api = api;
    call.fill = bits.value_or(0);
    const bool is_one_stretch_of_bytes =
        label.dtype == cann::Dtype::kUInt8 && move.axes.size() == 1;
    return bits && (api != Api::kMemset || is_one_stretch_of_bytes) &&
           describe_move(move, label, call);
  });
}

// Writes the fill once, as one integer or two, at the start of the seed.
Route sow(const Operand& seed, const Fill& fill, const cann::Chip& chip) {
  const int64_t width = std::min<int64_t>(seed.buffer.bytes, 8);
  const cann::Dtype dtype = width == 8 ? cann::Dtype::kInt64 : cann::Dtype::kInt32;
  Route route;
  for (int64_t part = 0; part < seed.buffer.bytes / width; ++part) {
    Fill piece{};
    for (size_t byte = 0; byte < piece.size(); ++byte) {
      piece[byte] = fill[part * width + byte % width];
    }
    route = route + set_with(Api::kFill, {dtype, width, {part, {1}, {1}}, seed.buffer}, piece, chip,
                             "the value is written once, as an integer");
  }
  return route;
}

}  // namespace

Route Planner::fill(const Operand& target, const Fill& fill) {
  Route best =
      fill == Fill{} ? set_with(Api::kZero, target, fill, chip_, "zeros come first") : no_route();
  if (best.on_ai_core() && best.verdict.kernels == 1) {
    return best;
  }
  keep_better(best, set_with(Api::kFill, target, fill, chip_, "one call sets every element"));
  if (best.on_ai_core()) {
    return best;
  }
  if (!chip_.has(Api::kZero)) {
    keep_better(best, set_with(Api::kMemset, target, fill, chip_,
                               "this chip has no aclnnInplaceZero, so the runtime sets the bytes"));
  }
  const Operand seed = scratch(target, {std::max<int64_t>(4 / target.width, 1)});
  View everywhere{0, target.view.sizes, target.view.sizes};
  std::fill(everywhere.strides.begin(), everywhere.strides.end(), 0);
  keep_better(best, sow(seed, fill, chip_) + one_call(seed.seen_as(everywhere), target,
                                                      "the value is copied to every element"));
  return best;
}

Route plan_fill(const Operand& target, const Fill& fill, const cann::Chip& chip) {
  Route best = Planner(chip).fill(target, fill);
  if (!best.on_ai_core()) {
    keep_better(best, fill_in_columns(target, fill, chip));
  }
  return best;
}

}  // namespace cann_ops::route
