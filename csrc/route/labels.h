// A label is the dtype that CANN is told. A route only moves bytes, so any label that fits is
// exact.
#pragma once

#include "route/planner.h"

namespace cann_ops::route {

struct Label {
  cann::Dtype dtype = cann::Dtype::kOther;
  int64_t width = 0;
  const char* why = "";
};

// In order of preference: the tensor's own dtype, its own width, then wider before narrower.
InlineVector<Label, 8> labels_for(cann::Dtype dtype, int64_t width, const cann::Chip& chip);

// The fill as a scalar of the label's dtype, if CANN would keep its bits.
std::optional<uint64_t> scalar_bits(const Fill& fill, const Label& label);

// The source and the target of a move, or false if the label does not fit their alignment or needs
// a ninth axis. CANN takes no negative strides, so the axes that run backwards go to `call.axes`.
bool describe_move(const Move& move, const Label& label, cann::Call& call);

// The best route of one step. `describe(label, call)` fills in the call, but for its dtypes and
// storage sizes, and says whether the label fits.
template <class Describe>
Route best_labelled(const Operand& source, Buffer to, const cann::Chip& chip, const char* why,
                    Describe describe) {
  Route best = no_route();
  int64_t last_width = 0;
  for (const Label& label : labels_for(source.dtype, source.width, chip)) {
    // Another label of one width can save kernels, as uint8 does for bool. Another width cannot.
    if (best.on_ai_core() && (best.verdict.kernels == 1 || label.width != last_width)) {
      break;
    }
    last_width = label.width;
    Step step{{}, source.buffer, to, why, label.why};
    if (describe(label, step.call)) {
      step.call.source.dtype = step.call.target.dtype = label.dtype;
      // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a label has a width
      step.call.source.storage = source.buffer.bytes / label.width;
      step.call.target.storage = to.bytes / label.width;
      keep_better(best, only(std::move(step), chip));
    }
  }
  return best;
}

}  // namespace cann_ops::route
