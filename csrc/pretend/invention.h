// The values that a dry run makes up, and where the host reads them.
#pragma once

#include "pretend/layouts.h"

namespace cann_ops::pretend {

// Random numbers of that shape, in little memory. They are positive, which suits a root, a
// logarithm and multinomial, and differ from row to row, which spreads tokens over experts.
at::Tensor invented_like(const at::Tensor& x);
void invent(const at::Tensor& x);

// For the hollow operands. A tensor that comes twice gets one stand-in, so that x == x holds.
void put_stand_ins(const c10::OperatorHandle& op, torch::jit::Stack& stack,
                   at::Tensor (*make)(const at::Tensor&));

// A test of many invented values, such as isnan or all, mostly has one answer, which a sample
// tells.
std::optional<bool> answer_for_all(const c10::OperatorHandle& op, const Layouts& layouts,
                                   c10::ArrayRef<c10::IValue> arguments);

// Follows invented values through one call on the device, and tells the audits where one is read.
class Invention {
 public:
  Invention(const c10::OperatorHandle& op, const torch::jit::Stack& stack);
  void pass_on(c10::ArrayRef<c10::IValue> results) const;
  static void note_a_skipped_call();

 private:
  bool is_among_the_arguments_ = false;
  bool is_read_ = false;
  c10::SmallVector<at::Tensor, 1> written_;
};

}  // namespace cann_ops::pretend
