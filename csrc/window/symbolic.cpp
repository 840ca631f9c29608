#include "window/symbolic.h"

#include <torch/version.h>

namespace cann_ops {
namespace {

using c10::SymInt;

// Generated code evaluates sizes in int64, so values near its limits must not stay in them.
constexpr int64_t kBeyondAnySize = int64_t{1} << 61;

#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 8
constexpr bool kSeesRanges = false;
bool always(const c10::SymBool& condition) { return condition.maybe_as_bool().value_or(false); }
#else
constexpr bool kSeesRanges = true;
bool always(const c10::SymBool& condition) {
  return condition.statically_known_true(__FILE__, __LINE__);
}
#endif

// C++ can see no more of an expression than its text.
std::string text_of(const SymInt& value) {
  return value.is_symbolic() ? value.toSymNode()->str() : "";
}

bool holds_a_clamp(const SymInt& value) {
  const std::string text = text_of(value);
  return text.find("Min(") != std::string::npos || text.find("Max(") != std::string::npos;
}

// A plain int argument, or a multiple of one. A size is never negative, so it has a limit.
bool can_be_any_int(const SymInt& bound) {
  return kSeesRanges && bound.is_symbolic() && bound.has_hint() &&
         text_of(bound).find(' ') == std::string::npos && !always(bound.sym_ge(-kBeyondAnySize)) &&
         !always(bound.sym_lt(kBeyondAnySize));
}

class Axis {
 public:
  // Each length names the size several times, so clamps inside clamps would grow exponentially
  // along a chain of slices. A size that holds one is therefore sliced with guards, as by torch.
  explicit Axis(const SymInt& size) : size_(size), guards_(holds_a_clamp(size)) {}

  // Where the ranges of the symbols settle the matter, the result is the plain expression that a
  // native slice gives, so the two shapes match without a guard.
  SymInt min(const SymInt& a, const SymInt& b) const {
    if (may_guard(a, b)) {
      return a <= b ? a : b;
    }
    return always(a.sym_le(b)) ? a : always(b.sym_le(a)) ? b : a.min(b);
  }
  SymInt max(const SymInt& a, const SymInt& b) const {
    if (may_guard(a, b)) {
      return a >= b ? a : b;
    }
    return always(a.sym_ge(b)) ? a : always(b.sym_ge(a)) ? b : a.max(b);
  }

  // A bound counted from the front. It may still lie off the axis, but not so far as to overflow.
  SymInt from_the_front(const SymInt& bound) const {
    if (may_guard(bound, size_) || can_be_any_int(bound)) {
      const SymInt far = guards_ ? size_ : SymInt(kBeyondAnySize);
      if (bound < 0) {
        return bound < -far ? SymInt(-1) : bound + size_;
      }
      return bound >= far ? size_ : bound;
    }
    if (always(bound.sym_ge(kBeyondAnySize)) || always(size_.sym_le(bound))) {
      return size_;
    }
    if (always(bound.sym_le(-kBeyondAnySize)) || always(bound.sym_lt(-size_))) {
      return -1;
    }
    SymInt near = always(bound.sym_ge(-kBeyondAnySize)) ? bound : max(bound, -size_ - 1);
    near = always(bound.sym_lt(kBeyondAnySize)) ? near : min(near, size_);
    const SymInt minus_one_if_negative = max(min(bound, 0), -1);
    return near - size_ * minus_one_if_negative;
  }

  // How many indices [low, high) shares with [0, size).
  SymInt span(const SymInt& low, const SymInt& high) const {
    if (guards_) {
      return max(min(high, size_) - max(low, 0), 0);
    }
    // In this form the last 6 of n rows are min(6, n), whose range torch sees.
    return max(min(min(high - low, size_ - low), min(high, size_)), 0);
  }

 private:
  bool may_guard(const SymInt& a, const SymInt& b) const {
    return guards_ && a.has_hint() && b.has_hint();
  }

  const SymInt& size_;
  bool guards_;
};

// torch guards on whether a size is 0 or 1 in any case. But it cannot solve a clamp for its symbol,
// and inductor fails on an empty size that does not look like 0.
SymInt plain_if_tiny(const SymInt& length) {
  const bool is_tiny = holds_a_clamp(length) && length.has_hint() && length < 2;
  return is_tiny ? SymInt(length.guard_int(__FILE__, __LINE__)) : length;
}

}  // namespace

Range<SymInt> slice_range(const SymInt& size, const SymInt& start, const SymInt& end,
                          const SymInt& step) {
  if (!size.is_symbolic() && !start.is_symbolic() && !end.is_symbolic() && !step.is_symbolic()) {
    const Range<int64_t> range =
        slice_range(size.expect_int(), start.expect_int(), end.expect_int(), step.expect_int());
    return {size, range.start, std::clamp(range.step, -kBeyondAnySize, kBeyondAnySize),
            range.length};
  }
  const Axis axis(size);
  const bool forward = step > 0;
  const SymInt low = forward ? axis.from_the_front(start) : axis.from_the_front(end) + 1;
  const SymInt high = forward ? axis.from_the_front(end) : axis.from_the_front(start) + 1;
  const SymInt span = axis.span(low, high);
  const SymInt stride = forward ? axis.min(step, kBeyondAnySize) : -axis.max(step, -kBeyondAnySize);
  const SymInt length =
      stride.maybe_as_int() == kBeyondAnySize ? axis.min(span, 1) : (span + stride - 1) / stride;
  return {size, forward ? axis.max(low, 0) : axis.min(high, size) - 1, forward ? stride : -stride,
          plain_if_tiny(length)};
}

}  // namespace cann_ops
