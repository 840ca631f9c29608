// Phase 1 turns a call into a plan of kernels. Each kernel goes to the AI Core if it has a binary
// for the dtype on that chip, and else to the AI CPU.
#pragma once

#include "cann/model.h"

namespace cann_ops::cann {

// A chip has the dtypes of those before it, and its own besides.
struct DtypesByChip {
  Dtypes before_a2;
  Dtypes from_a2;
  Dtypes on_950;

  bool has(Dtype dtype, const Chip& chip) const {
    return before_a2.has(dtype) || (chip.tier != Tier::kBeforeA2 && from_a2.has(dtype)) ||
           (chip.tier == Tier::k950 && on_950.has(dtype));
  }
};

struct Kernel {
  const char* name;
  DtypesByChip on_ai_core;
};

namespace kernels {
using namespace sets;
constexpr Kernel kSlice{"Slice", {kBasicAndIntegers, kBf16, kF8 + kE8M0}};
constexpr Kernel kStridedSlice{"StridedSlice", {kBasicAndIntegers + kC32 + kC64, kBf16, kF8}};
constexpr Kernel kAsStrided{"AsStrided", kStridedSlice.on_ai_core};
constexpr Kernel kTranspose{"Transpose", {kBasicAndIntegers + kBf16 + kF8, {}, {}}};
constexpr Kernel kBroadcastTo{"BroadcastTo", {kBasic + kU32, kBf16, kF8}};
constexpr Kernel kViewCopy{"ViewCopy", {kBasicAndIntegers, kBf16, kF8}};
constexpr Kernel kTensorMove{"TensorMove", {kBasicAndIntegers + kF64, kBf16, kF8 + kC32 + kC64}};
constexpr Kernel kZerosLike{"ZerosLike", {kBasic, kBf16, kF8}};
constexpr Kernel kFill{"Fill", {kBasic - kU8, kBf16, {}}};
constexpr Kernel kPadV3{"PadV3",
                        {kF16 + kF32 + kI32, kBf16 + kI8, kBasicAndIntegers + kF64 + kF8 + kE8M0}};
constexpr Kernel kReverseV2{
    "ReverseV2", {kF16 + kF32 + kI16 + kI32 + kI64, {}, kBasicAndIntegers + kBf16 + kF64 + kC64}};
constexpr Kernel kIndex{"Index", {kBasic, kBf16, {}}};
constexpr Kernel kGatherElements{"GatherElements",
                                 {kBasicAndIntegers - kBool + kBf16, {}, kBool + kF8 + kE8M0}};
constexpr Kernel kGatherV2{"GatherV2", {kBasicAndIntegers, kBf16, kF64 + kC64 + kF8 + kE8M0}};
}  // namespace kernels

class Plan {
 public:
  Plan(Api api, const Chip& chip) : api_(api), chip_(chip) {}

  const Chip& chip() const { return chip_; }
  const Verdict& verdict() const { return verdict_; }

  // These give whether planning goes on.
  bool require(bool condition, Reason reason);
  // bfloat16, on the chips before the A2 where such a check lets it in.
  Dtypes unchecked() const { return chip_.has(Trait::kLetsBFloat16In) ? sets::kBf16 : Dtypes(); }
  bool accepts(const DtypesByChip& dtypes, Dtype dtype);
  void give_up(const char* why) {
    verdict_.add({Engine::kUnknown, 0, 0, name(api_), {Cause::kArguments, why}});
  }

  // `result` is what the kernel writes.
  void run(const Kernel& kernel, const Tensor& result);
  void run_on_ai_core(const Tensor& result) { verdict_.add({Engine::kAiCore, 1, result.bytes()}); }
  void run_on_ai_cpu(const Kernel& kernel, const Tensor& result, Reason reason);
  Tensor cast(Tensor tensor, Dtype dtype);

  // Most calls begin by making each input contiguous, in workspace.
  void read(const Tensor& source);
  // And they end by writing to the output: what a kernel left in workspace, or a contiguous input.
  void write(const Tensor& target, bool from_workspace = true);

 private:
  void view_copy_on_ai_cpu(const Tensor& result, Reason reason);

  Api api_;
  const Chip& chip_;
  Verdict verdict_;
};

constexpr Reason kLacksDtype{Cause::kDtype, "has no AI Core kernel for this dtype"};
constexpr Reason kIndicesDiffer{Cause::kIndices,
                                "has no AI Core kernel for indices that differ in shape"};
constexpr Reason kIndicesApart{Cause::kIndices, "has no AI Core kernel for indices that are apart"};
constexpr Reason kTooLarge{Cause::kSize, "has no AI Core kernel for a call of this size"};
constexpr Reason kBadArguments{Cause::kArguments, "refuses these arguments"};

}  // namespace cann_ops::cann
