#include "cann/plan.h"

namespace cann_ops::cann {
namespace {

using namespace sets;

struct Casts {
  Dtypes from;
  DtypesByChip to;
};

constexpr Dtypes kSmallIntegers = kI8 + kU8 + kI16 + kU16 + kU32;
constexpr Dtypes kFloats = kF16 + kBf16 + kF32;

// The casts that run on the AI Core.
constexpr Casts kCasts[] = {
    {kF16, {kF32 + kI32 + kU8 + kI8 + kBool, kBf16 + kI16 + kI64, kF8 + kC32}},
    {kF32, {kF16 + kI32 + kBool, kBf16 + kI64 + kI16 + kI8 + kU8, kF8 + kC64}},
    {kBf16, {{}, kBasic, kF8 + kC64 + kI16}},
    {kBool, {kBasic, kBf16, kI16}},
    {kI8, {kF16 + kF32 + kI32 + kBool, kBf16 + kI64 + kSmallIntegers, {}}},
    {kU8, {kF16 + kF32 + kI32 + kI64, kBf16 + kSmallIntegers, kBool}},
    {kI16, {{}, kF16 + kF32 + kI32 + kI64 + kSmallIntegers, kBf16 + kBool}},
    {kU16 + kU32, {{}, kI32 + kI64 + kSmallIntegers, kFloats + kBool}},
    {kI32, {kBasic, kBf16 + kSmallIntegers, {}}},
    {kI64, {kI32 + kF16 + kU8 + kBool, kF32 + kBf16 + kSmallIntegers, kF64}},
    {kF8, {{}, {}, kFloats}},
    {kF64, {{}, {}, kF32 + kBf16 + kI32 + kI64}},
    {kC32, {{}, {}, kF16 + kC64}},
    {kC64, {{}, {}, kBf16 + kF32 + kC32}},
};

bool casts_on_ai_core(Dtype from, Dtype to, const Chip& chip) {
  if (chip.has(Trait::kCastsFloat32ToShorter) &&
      ((from == Dtype::kFloat32 && (kI8 + kI16).has(to)) ||
       (from == Dtype::kInt16 && to == Dtype::kFloat32))) {
    return true;
  }
  return std::any_of(std::begin(kCasts), std::end(kCasts), [&](const Casts& casts) {
    return casts.from.has(from) && casts.to.has(to, chip);
  });
}

}  // namespace

bool Plan::require(bool condition, Reason reason) {
  if (!condition) {
    verdict_.add({Engine::kRefused, 0, 0, name(api_), reason});
  }
  return condition;
}

bool Plan::accepts(const DtypesByChip& dtypes, Dtype dtype) {
  if (dtype == Dtype::kOther) {
    give_up("is given a dtype that the model does not know");
    return false;
  }
  return require(dtypes.has(dtype, chip_), {Cause::kDtype, "refuses this dtype"});
}

void Plan::run(const Kernel& kernel, const Tensor& result) {
  if (kernel.on_ai_core.has(result.dtype, chip_)) {
    run_on_ai_core(result);
  } else {
    run_on_ai_cpu(kernel, result, kLacksDtype);
  }
}

void Plan::run_on_ai_cpu(const Kernel& kernel, const Tensor& result, Reason reason) {
  verdict_.add({Engine::kAiCpu, 1, result.bytes(), kernel.name, reason, 1});
}

Tensor Plan::cast(Tensor tensor, Dtype dtype) {
  const Dtype from = std::exchange(tensor.dtype, dtype);
  if (from == dtype) {
    return tensor;
  }
  constexpr Dtypes kOnAiCpu = kBasicAndIntegers + kBf16 + kDoubleAndComplex;
  if (casts_on_ai_core(from, dtype, chip_)) {
    run_on_ai_core(tensor);
  } else if (require(kOnAiCpu.has(from) && kOnAiCpu.has(dtype),
                     {Cause::kCast, "cannot cast these dtypes"})) {
    run_on_ai_cpu({"Cast", {}}, tensor,
                  {Cause::kCast, "has no AI Core kernel for this pair of dtypes"});
  }
  return tensor;
}

void Plan::view_copy_on_ai_cpu(const Tensor& result, Reason reason) {
  if (require((kBasic + kI16 + kBf16 + kDoubleAndComplex).has(result.dtype),
              {Cause::kDtype, "has no kernel for this dtype with these strides"})) {
    run_on_ai_cpu(kernels::kViewCopy, result, reason);
  }
}

}  // namespace cann_ops::cann
