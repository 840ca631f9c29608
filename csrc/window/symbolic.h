#pragma once

#include <c10/core/SymInt.h>
#include <torch/version.h>

#include "window/window.h"

namespace cann_ops {

template <>
struct Arithmetic<c10::SymInt> {
  using SymInt = c10::SymInt;

  // Generated code evaluates sizes in int64, so values near its limits must not stay in them.
  static constexpr int64_t kBeyondAnySize = int64_t{1} << 61;

  static bool is_symbol(const SymInt& value) { return value.is_symbolic(); }
  static SymInt limit_step(const SymInt& step) {
    return step > 0 ? min(step, kBeyondAnySize) : max(step, -kBeyondAnySize);
  }

  static bool surely_less(const SymInt& a, const SymInt& b) {
    if (a.is_symbolic() != b.is_symbolic() && (a.maybe_as_int().value_or(0) <= -kBeyondAnySize ||
                                               b.maybe_as_int().value_or(0) >= kBeyondAnySize)) {
      return true;
    }
    return always(a.sym_lt(b));
  }
  // Where the ranges of the symbols settle the matter, the result is the plain expression that a
  // native slice gives, so the two shapes match without a guard.
  static SymInt min(const SymInt& a, const SymInt& b) {
    if (always(a.sym_le(b))) {
      return a;
    }
    return always(b.sym_le(a)) ? b : a.min(b);
  }
  static SymInt max(const SymInt& a, const SymInt& b) {
    if (always(a.sym_ge(b))) {
      return a;
    }
    return always(b.sym_ge(a)) ? b : a.max(b);
  }
  static SymInt count_steps(const SymInt& span, const SymInt& step) {
    const auto known_span = span.maybe_as_int();
    const auto known_step = step.maybe_as_int();
    if (known_span && known_step) {
      return Arithmetic<int64_t>::count_steps(*known_span, *known_step);
    }
    if (known_step && (*known_step >= kBeyondAnySize || *known_step <= -kBeyondAnySize)) {
      return min(span, 1);
    }
    const SymInt stride = step > 0 ? step : -step;
    return (span + stride - 1) / stride;
  }

 private:
  static bool always(const c10::SymBool& condition) {
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 8
    return condition.maybe_as_bool().value_or(false);
#else
    return condition.statically_known_true(__FILE__, __LINE__);
#endif
  }
};

}  // namespace cann_ops
