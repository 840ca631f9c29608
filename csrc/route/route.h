// Turns a move into aclnn calls. These are pure functions: the NPU library runs their result, and
// explain and audit report it on any machine.
#pragma once

#include <array>
#include <vector>

#include "cann/model.h"

namespace cann_ops::route {

// Any other id is a scratch buffer, which lives from the first step that names it to the last.
constexpr int kInput = 0;
constexpr int kOutput = 1;

struct Buffer {
  int id = kInput;
  int64_t bytes = 0;
};

// A view of a buffer, in the tensor's own elements. A source's strides may be negative.
struct Operand {
  cann::Dtype dtype;
  int64_t width;  // in bytes, also for a dtype that CANN lacks
  View view;
  Buffer buffer;

  Operand seen_as(const View& other) const { return {dtype, width, other, buffer}; }
};

inline Operand contiguous_operand(cann::Dtype dtype, int64_t width, const Shape<int64_t>& sizes,
                                  int id) {
  return {dtype, width, contiguous_view(sizes), {id, product(sizes) * width}};
}

// The bytes of one element, repeated.
using Fill = std::array<uint8_t, 16>;

struct Step {
  cann::Call call;
  Buffer from;
  Buffer to;
  const char* why_this_call = "";
  const char* why_this_dtype = "";
};

struct Route {
  std::vector<Step> steps;
  cann::Verdict verdict;  // of all its steps together

  bool on_ai_core() const { return verdict.engine == cann::Engine::kAiCore; }
};

// A route of this step alone. It is refused if the chip lacks the call.
Route only(Step step, const cann::Chip& chip);

// One route, and then the other.
Route operator+(Route first, const Route& second);

// Each of these gives, among the routes that we know, the one on the best engine, then with the
// fewest kernels, then with the fewest bytes.

// These two write a new contiguous output: what the window shows of the input, or `fill` with the
// values in a window of it.
CANN_OPS_EXPORT Route plan_read(const Window<int64_t>& window, const Operand& input,
                                const cann::Chip& chip);
CANN_OPS_EXPORT Route plan_write(const Window<int64_t>& window, const Operand& values,
                                 const Fill& fill, const cann::Chip& chip);

// These two write a target that is not empty, and no byte outside it.
Route plan_copy(const Operand& source, const Operand& target, const cann::Chip& chip);
Route plan_fill(const Operand& target, const Fill& fill, const cann::Chip& chip);

}  // namespace cann_ops::route
