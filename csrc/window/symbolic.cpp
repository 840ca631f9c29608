#include "window/symbolic.h"

#include <torch/version.h>

namespace cann_ops {
namespace {

using c10::SymInt;

// Inductor's generated code evaluates size expressions in int64. A bound such as INT64_MAX would
// overflow there, so any bound beyond this is replaced before it enters an expression.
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

// SymNodeImpl offers arithmetic, guards and str(), but no access to its sympy expression. The core
// library does not link Python, so the printed expression is the only way to see its structure.
std::string text_of(const SymInt& value) {
  return value.is_symbolic() ? value.toSymNode()->str() : "";
}

bool has_min_or_max(const SymInt& value) {
  const std::string text = text_of(value);
  return text.find("Min(") != std::string::npos || text.find("Max(") != std::string::npos;
}

// True for a symbolic int argument, or a multiple of one (a sum prints with spaces), whose value
// range is unbounded in both directions. A symbolic size is not, as it is never negative.
bool is_unbounded_argument(const SymInt& bound) {
  return kSeesRanges && bound.is_symbolic() && bound.has_hint() &&
         text_of(bound).find(' ') == std::string::npos && !always(bound.sym_ge(-kBeyondAnySize)) &&
         !always(bound.sym_lt(kBeyondAnySize));
}

class SymbolicAxis {
 public:
  // A slice's length mentions the input size several times, so nested Min and Max expressions would
  // grow exponentially along a chain of slices. If the size has one already, we add guards instead,
  // as aten.slice does.
  explicit SymbolicAxis(const SymInt& size) : size_(size), guards_(has_min_or_max(size)) {}

  // If the value ranges decide the comparison statically, no Min or Max is made. The expression is
  // then the one that aten.slice gives, so the two shapes compare equal without a guard.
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

  // Wraps a negative bound, as Python does. The result is not yet clamped to the axis, but is close
  // enough to it that later arithmetic cannot overflow.
  SymInt from_the_front(const SymInt& bound) const {
    if (may_guard(bound, size_) || is_unbounded_argument(bound)) {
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
    // In this form x[-6:] has the length Min(6, n), whose value range torch can infer.
    return max(min(min(high - low, size_ - low), min(high, size_)), 0);
  }

 private:
  bool may_guard(const SymInt& a, const SymInt& b) const {
    return guards_ && a.has_hint() && b.has_hint();
  }

  const SymInt& size_;
  bool guards_;
};

// torch specialises on sizes of 0 and 1, but cannot simplify a Min or Max to the constant after
// that guard, and inductor fails on an empty size that is not literally 0. So we substitute it
// here.
SymInt specialised_if_0_or_1(const SymInt& length) {
  const bool is_tiny = has_min_or_max(length) && length.has_hint() && length < 2;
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
  const SymbolicAxis axis(size);
  const bool forward = step > 0;
  const SymInt low = forward ? axis.from_the_front(start) : axis.from_the_front(end) + 1;
  const SymInt high = forward ? axis.from_the_front(end) : axis.from_the_front(start) + 1;
  const SymInt span = axis.span(low, high);
  const SymInt stride = forward ? axis.min(step, kBeyondAnySize) : -axis.max(step, -kBeyondAnySize);
  const SymInt length =
      stride.maybe_as_int() == kBeyondAnySize ? axis.min(span, 1) : (span + stride - 1) / stride;
  return {size, forward ? axis.max(low, 0) : axis.min(high, size) - 1, forward ? stride : -stride,
          specialised_if_0_or_1(length)};
}

}  // namespace cann_ops
