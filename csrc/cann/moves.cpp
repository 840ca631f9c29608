// The calls that routes are made of.
#include <cmath>

#include "cann/rules.h"

namespace cann_ops::cann {
namespace {

using namespace sets;

bool are_distinct_axes(const Shape<int64_t>& axes, size_t rank) {
  unsigned seen = 0;
  for (const int64_t axis : axes) {
    const auto dim = wrapped(axis, rank);
    if (!dim || (seen >> *dim & 1) != 0) {
      return false;
    }
    seen |= 1U << *dim;
  }
  return true;
}

struct Padding {
  bool is_valid = true;
  bool grows = false;
  bool shrinks = false;
  bool overflows = false;  // the kernel takes the pads as int32
  int64_t changed_axes = 0;
};

Padding padding_of(const Call& call) {
  Padding padding;
  Shape<int64_t> sizes = call.source.view.sizes;
  if (call.numbers.size() % 2 != 0 || call.numbers.size() / 2 > sizes.size()) {
    return {false};
  }
  bool empties_an_axis = false;
  for (size_t i = 0; i < call.numbers.size(); i += 2) {
    const auto [least, most] = std::minmax(call.numbers[i], call.numbers[i + 1]);
    int64_t& size = sizes[sizes.size() - 1 - i / 2];
    padding.is_valid &= size + least >= 0 && size + least + most >= 0;
    size += least + most;
    empties_an_axis |= size == 0;
    padding.grows |= most > 0;
    padding.shrinks |= least < 0;
    padding.overflows |= most > INT32_MAX;
    padding.changed_axes += least != 0 || most != 0 ? 1 : 0;
  }
  padding.is_valid &= sizes == call.target.view.sizes && !(empties_an_axis && padding.grows);
  return padding;
}

}  // namespace

void plan_slice(Plan& plan, const Call& call) {
  const Tensor& source = call.source;
  const size_t count = call.axes.size();
  const bool ascends =
      std::all_of(call.steps.begin(), call.steps.end(), [](auto step) { return step > 0; });
  if (!plan.accepts({kBasic, kBf16, {}}, source.dtype) ||
      !plan.require(call.target.dtype == source.dtype && call.starts.size() == count &&
                        call.ends.size() == count && ascends && (source.rank() > 0 || count == 0) &&
                        are_distinct_axes(call.axes, source.rank()),
                    kBadArguments)) {
    return;
  }
  if (count == 0 || call.steps.size() != count) {
    return plan.give_up("has no dependable outcome for these lists");
  }
  Shape<int64_t> lengths = source.view.sizes;
  bool miscounts = false;
  for (size_t i = 0; i < count; ++i) {
    int64_t& size = lengths[wrapped(call.axes[i], source.rank()).value_or(0)];
    const auto clamped = [&](int64_t bound) {
      return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size);
    };
    const int64_t span = std::max<int64_t>(clamped(call.ends[i]) - clamped(call.starts[i]), 0);
    if (call.steps[i] > INT64_MAX - span) {
      return plan.give_up("overflows with this step");
    }
    size = (span + call.steps[i] - 1) / call.steps[i];
    const float rounded = std::ceil(static_cast<float>(span) / static_cast<float>(call.steps[i]));
    miscounts |= static_cast<int64_t>(rounded) != size;
  }
  if (plan.require(lengths == call.target.view.sizes, kBadArguments) && source.count() > 0 &&
      plan.require(!miscounts,
                   {Cause::kSize, "computes this length in float32, and gets it wrong"})) {
    plan.read(source);
    plan.run_on_ai_core(call.target);
    plan.write(call.target);
  }
}

void plan_flip(Plan& plan, const Call& call) {
  const Tensor& source = call.source;
  if (plan.accepts({kBasic + kI16 + kDoubleAndComplex, kBf16, kWideUnsigned}, source.dtype) &&
      plan.require(call.target.dtype == source.dtype &&
                       call.target.view.sizes == source.view.sizes &&
                       are_distinct_axes(call.axes, source.rank()),
                   kBadArguments) &&
      source.count() > 0) {
    plan.read(source);
    plan.run(kernels::kReverseV2, source);
    plan.write(call.target);
  }
}

void plan_copy(Plan& plan, const Call& call) {
  constexpr DtypesByChip kTaken{
      kBasicAndIntegers + kDoubleAndComplex + kBf16 + kF8 + kE8M0, {}, {}};
  const Tensor& source = call.source;
  const Tensor& target = call.target;
  if (!plan.accepts(kTaken, target.dtype) || !plan.accepts(kTaken, source.dtype) ||
      !plan.require(broadcast_sizes(source.view.sizes, target.view.sizes) == target.view.sizes,
                    kBadArguments) ||
      target.count() == 0) {
    return;
  }
  plan.read(source);
  plan.cast(source, target.dtype);
  if (source.view.sizes != target.view.sizes) {
    plan.run(kernels::kBroadcastTo, target);
  }
  plan.write(target, /*from_workspace=*/plan.verdict().kernels > 0);
}

void plan_zero(Plan& plan, const Call& call) {
  const Tensor& target = call.target;
  if (plan.accepts({kBasic + kI16 + kU16 + kBf16 + kDoubleAndComplex, {}, kF8}, target.dtype) &&
      target.count() > 0) {
    plan.read(target);
    plan.run(kernels::kZerosLike, target);
    plan.write(target);
  }
}

// The value is a number, or else the one other tensor.
void plan_fill(Plan& plan, const Call& call) {
  const Tensor& target = call.target;
  if (plan.accepts({kBasic + kI16 + kDoubleAndComplex, kBf16, {}}, target.dtype) &&
      target.count() > 0) {
    for (const Tensor& value : call.others) {
      plan.cast(value, target.dtype);
    }
    plan.run(kernels::kFill, target);
    plan.write(target);
  }
}

void plan_pad(Plan& plan, const Call& call) {
  const Tensor& source = call.source;
  const Padding padding = padding_of(call);
  const bool is_float8 = (kF8 + kE8M0).has(source.dtype);
  if (!plan.accepts({kBasicAndIntegers + kDoubleAndComplex, kBf16, kF8 + kE8M0}, source.dtype) ||
      !plan.require(padding.is_valid && call.target.dtype == source.dtype, kBadArguments) ||
      !plan.require(!is_float8 || !padding.shrinks,
                    {Cause::kDtype, "refuses negative pads for float8"}) ||
      call.target.count() == 0) {
    return;
  }
  if (padding.changed_axes == 0) {
    plan.read(source);
    return plan.write(call.target, /*from_workspace=*/!is_contiguous(source));
  }
  if (padding.overflows) {
    return plan.give_up("cuts a pad of 2^31 or more down to int32");
  }
  // bool is padded as int8, the fill included.
  Tensor padded = call.target;
  padded.dtype = source.dtype == Dtype::kBool ? Dtype::kInt8 : source.dtype;
  const Tensor fill = contiguous_tensor(source.dtype, {});
  if (source.count() == 0 && !is_float8) {
    plan.cast(fill, padded.dtype);
    plan.run(kernels::kFill, padded);
  } else {
    plan.read(source);
    plan.cast(source, padded.dtype);
    if (padding.grows) {
      plan.require(!is_float8 || call.fill == 0, {Cause::kDtype, "pads float8 only with zeros"});
      plan.cast(fill, padded.dtype);
      plan.run(kernels::kPadV3, padded);
    }
    for (int64_t axis = 0; padding.shrinks && axis < padding.changed_axes; ++axis) {
      plan.run(kernels::kStridedSlice, padded);
    }
  }
  plan.cast(padded, source.dtype);
  plan.write(call.target);
}

}  // namespace cann_ops::cann
