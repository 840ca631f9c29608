// What the files of this folder share: scratch buffers, and the routes that longer ones are made
// of.
#pragma once

#include "route/route.h"

namespace cann_ops::route {

// It loses to every real route.
Route no_route();

// Gives whether `other` replaced `best`. In a tie it does not.
bool keep_better(Route& best, Route other);

class Planner {
 public:
  explicit Planner(const cann::Chip& chip) : chip_(chip) {}

  const cann::Chip& chip() const { return chip_; }

  Operand scratch(const Operand& like, const Shape<int64_t>& sizes) {
    return contiguous_operand(like.dtype, like.width, sizes, ++last_id_);
  }
  Operand float16_scratch(const Shape<int64_t>& sizes) {
    return contiguous_operand(cann::Dtype::kFloat16, 2, sizes, ++last_id_);
  }

  // One aclnnInplaceCopy, or one aclnnFlip where the source runs backwards.
  Route one_call(const Operand& source, const Operand& target, const char* why) const;

  // Between single bytes, read as the numbers 0 to 255, and float16, which holds those exactly.
  Route cast(const Operand& source, const Operand& target) const;

  // As one_call, with more calls where that keeps a reversal on the AI Core.
  Route move(const Operand& source, const Operand& target, const char* why);

  Route fill(const Operand& target, const Fill& fill);

 private:
  Route reverse_in_source_order(const Operand& source, const Operand& target);
  Route reverse_as_float16(const Operand& source, const Operand& target);

  const cann::Chip& chip_;
  int last_id_ = kOutput;
};

// Both lose to every real route if no axis makes columns that are worth a launch each.
Route copy_in_columns(const Operand& source, const Operand& target, const cann::Chip& chip);
Route fill_in_columns(const Operand& target, const Fill& fill, const cann::Chip& chip);

inline bool descends(const View& view) {
  return std::any_of(view.strides.begin(), view.strides.end(), [](auto step) { return step < 0; });
}

// The same elements, with every axis ascending.
inline Operand ascending(const Operand& operand) {
  return operand.seen_as(mirrored(operand.view, operand.view));
}

}  // namespace cann_ops::route
