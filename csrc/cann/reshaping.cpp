// The calls that rearrange whole tensors, with no index: their engine goes by dtype alone.
#include "cann/rules.h"

namespace cann_ops::cann {
namespace {

using namespace sets;

constexpr Dtypes kAnyReal = kBasicAndIntegers + kF64;

// Reads the inputs in the result's dtype, runs one kernel, and writes the result.
void plan_one_kernel(Plan& plan, const Call& call, const DtypesByChip& taken,
                     const Kernel& kernel) {
  if (plan.accepts(taken, call.target.dtype) && call.target.count() > 0) {
    plan.read(call.source);
    plan.cast(call.source, call.target.dtype);
    plan.run(kernel, call.target);
    plan.write(call.target);
  }
}

}  // namespace

std::optional<Sizes> same_sizes(const Call& call) { return Sizes::of(call.source.view.sizes); }

std::optional<Sizes> stack_sizes(const Call& call) {
  const auto dim = wrapped(call.axes[0], call.source.rank() + 1);
  const auto fits = [&](const Tensor& piece) { return piece.view.sizes == call.source.view.sizes; };
  if (!dim || !std::all_of(call.others.begin(), call.others.end(), fits)) {
    return std::nullopt;
  }
  Sizes sizes = Sizes::of(call.source.view.sizes);
  sizes.push_back(static_cast<int64_t>(call.others.size()));
  std::rotate(sizes.begin() + *dim, sizes.end() - 1, sizes.end());
  return sizes;
}

void plan_stack(Plan& plan, const Call& call) {
  if (plan.accepts({kAnyReal + kC64 + kC128, kBf16, {}}, call.target.dtype) &&
      call.target.count() > 0) {
    for (const Tensor& piece : call.others) {
      plan.read(piece);
      plan.cast(piece, call.target.dtype);
    }
    plan.run({"Pack", {kAnyReal + kC64 + kBf16, {}, {}}}, call.target);
    plan.write(call.target);
  }
}

std::optional<Sizes> roll_sizes(const Call& call) {
  const auto exists = [&](int64_t axis) {
    return call.source.rank() > 0 && wrapped(axis, call.source.rank());
  };
  const bool fits = call.numbers.size() == std::max<size_t>(call.axes.size(), 1) &&
                    std::all_of(call.axes.begin(), call.axes.end(), exists);
  return fits ? same_sizes(call) : std::nullopt;
}

void plan_roll(Plan& plan, const Call& call) {
  constexpr DtypesByChip kTaken{kBasic + kU32, kBf16, {}};
  const bool on_ai_cpu = plan.chip().has(Trait::kRollsOnAiCpu) && call.source.rank() > 0;
  plan_one_kernel(plan, call, kTaken, {"Roll", on_ai_cpu ? DtypesByChip{} : kTaken});
}

std::optional<Sizes> repeat_sizes(const Call& call) {
  Sizes sizes = call.numbers;
  if (sizes.size() < call.source.rank()) {
    return std::nullopt;
  }
  const size_t added = sizes.size() - call.source.rank();
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    const int64_t size = dim < added ? 1 : call.source.view.sizes[dim - added];
    if (sizes[dim] < 0 || __builtin_mul_overflow(sizes[dim], size, &sizes[dim])) {
      return std::nullopt;
    }
  }
  return sizes;
}

void plan_repeat(Plan& plan, const Call& call) {
  const Dtypes more = plan.chip().has(Trait::kTilesAllIntegers) ? kBasicAndIntegers : Dtypes();
  plan_one_kernel(plan, call, {kAnyReal - kU16 + kC64 + kC128 + kBf16 + more, kU16, kF8},
                  {"Tile", {kBasic - kI8 - kU8 + kBf16 + more, kBasicAndIntegers + kC64, kF8}});
}

// Where a tensor holds the repeats, only its data tells the result's length. One each is assumed.
std::optional<Sizes> repeat_interleave_sizes(const Call& call) {
  const bool is_flat = call.axes.empty();
  Sizes sizes = is_flat ? Sizes{call.source.count()} : Sizes::of(call.source.view.sizes);
  const auto dim = wrapped(is_flat ? 0 : call.axes[0], sizes.size());
  const int64_t repeats = call.numbers.empty() ? 1 : call.numbers[0];
  if (!dim || sizes.empty() || repeats < 0 ||
      __builtin_mul_overflow(sizes[*dim], repeats, &sizes[*dim])) {
    return std::nullopt;
  }
  return sizes;
}

void plan_repeat_interleave(Plan& plan, const Call& call) {
  constexpr DtypesByChip kTaken{kBasic + kI16, kBf16, kWideUnsigned};
  plan_one_kernel(plan, call, kTaken, {"RepeatInterleave", kTaken});
}

std::optional<Sizes> where_sizes(const Call& call) {
  std::optional<Shape<int64_t>> sizes = call.source.view.sizes;
  for (const Tensor& other : call.others) {
    sizes = sizes ? broadcast_sizes(*sizes, other.view.sizes) : std::nullopt;
  }
  return sizes ? std::optional(Sizes::of(*sizes)) : std::nullopt;
}

// The others are the condition and the second choice.
void plan_where(Plan& plan, const Call& call) {
  if (plan.require((kBool + kU8).has(call.others[0].dtype), kBadArguments)) {
    plan_one_kernel(plan, call, {kAnyReal + kC64 + kC128 + plan.unchecked(), {}, {}},
                    {"SelectV2", {kBasic + kBf16, {}, {}}});
    plan.read(call.others[0]);
    plan.read(call.others[1]);
    plan.cast(call.others[1], call.target.dtype);
  }
}

std::optional<Sizes> triangle_sizes(const Call& call) {
  return call.source.rank() >= 2 ? same_sizes(call) : std::nullopt;
}

void plan_triangle(Plan& plan, const Call& call) {
  constexpr DtypesByChip kTaken{kAnyReal, kBf16, kC32 + kC64};
  plan_one_kernel(plan, call, kTaken, {"Tril", kTaken});
}

std::optional<Sizes> edge_pad_sizes(const Call& call) {
  Sizes sizes = Sizes::of(call.source.view.sizes);
  const size_t padded = call.numbers.size() / 2;
  const bool reflects = call.api == Api::kReflectionPad1d || call.api == Api::kReflectionPad2d;
  if (call.numbers.size() % 2 != 0 || sizes.size() <= padded || sizes.size() > padded + 2) {
    return std::nullopt;
  }
  for (size_t i = 0; i < padded; ++i) {
    int64_t& size = sizes[sizes.size() - 1 - i];
    const auto [least, most] = std::minmax(call.numbers[2 * i], call.numbers[2 * i + 1]);
    if (least < -size || most >= (reflects ? size : kLongestStep) || size + least + most <= 0) {
      return std::nullopt;
    }
    size += least + most;
  }
  return sizes;
}

void plan_reflection_pad(Plan& plan, const Call& call) {
  plan_one_kernel(plan, call,
                  {kAnyReal - kWideUnsigned, kBf16 + kC64 + kC128, kWideUnsigned + kF8 + kE8M0},
                  {"MirrorPad", {kF16 + kF32 + kI16 + kI32 + kI64, kBf16, kAnyReal + kF8 + kE8M0}});
}

void plan_replication_pad(Plan& plan, const Call& call) {
  plan_one_kernel(
      plan, call,
      {kAnyReal - kBool - kWideUnsigned + kC64 + kC128 + kBf16, {}, kAnyReal + kF8 + kE8M0},
      {"PadV3", {kF16 + kF32, kBf16, kAnyReal + kF8 + kE8M0}});
}

void plan_one(Plan& plan, const Call& call) {
  plan_one_kernel(plan, call, {kAnyReal - kWideUnsigned, kBf16, {}},
                  {"OnesLike", {kBasic - kI64 - kBool, kBf16 + kBool, {}}});
}

}  // namespace cann_ops::cann
