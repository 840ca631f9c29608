// Indexing and cat keep their call, and only their data changes its dtype.
#include "route/labels.h"

namespace cann_ops::route {
namespace {

// Gives each element a last axis of two.
void add_pair_axis(cann::Tensor& tensor, bool in_halves) {
  if (in_halves) {
    tensor.view.offset *= 2;
    tensor.storage *= 2;
    for (int64_t& stride : tensor.view.strides) {
      stride *= 2;
    }
  }
  tensor.view.sizes.push_back(2);
  tensor.view.strides.push_back(in_halves ? 1 : 0);
}

}  // namespace

Route plan_relabelled(const cann::Call& native, cann::Chip chip) {
  const int64_t width = width_of(native.source.dtype);
  const bool in_halves = width > 8;
  const auto has_room = [](const cann::Tensor& tensor) {
    return tensor.rank() > 0 && tensor.rank() < kMaxRank;
  };
  if (in_halves && !(has_room(native.source) && has_room(native.target))) {
    return no_route();
  }
  Route best = no_route();
  for (const Label& label : labels_for(native.source.dtype, width, chip)) {
    if (label.width != std::min<int64_t>(width, 8)) {
      continue;
    }
    Step step{native, {}, {}, "the same call is made on a view of the data", label.why};
    const auto relabel = [&](cann::Tensor& tensor) {
      tensor.dtype = label.dtype;
      if (in_halves) {
        add_pair_axis(tensor, true);
      }
    };
    relabel(step.call.source);
    relabel(step.call.target);
    for (cann::Tensor& other : step.call.others) {
      if (native.api == cann::Api::kCat) {
        relabel(other);
      } else if (in_halves && native.api == cann::Api::kGather) {
        add_pair_axis(other, false);
      }
    }
    keep_better(best, only(std::move(step), chip));
  }
  return best;
}

}  // namespace cann_ops::route
