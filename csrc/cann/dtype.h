// CANN's dtypes, and sets of them.
#pragma once

#include <string_view>

#include "cann/set.h"

namespace cann_ops::cann {

// The values are aclDataType's. kOther is any dtype that the model does not know.
enum class Dtype : uint8_t {
  kFloat32 = 0,
  kFloat16 = 1,
  kInt8 = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 6,
  kUInt16 = 7,
  kUInt32 = 8,
  kInt64 = 9,
  kUInt64 = 10,
  kFloat64 = 11,
  kBool = 12,
  kComplex64 = 16,
  kComplex128 = 17,
  kBFloat16 = 27,
  kComplex32 = 33,
  kFloat8E5M2 = 35,
  kFloat8E4M3 = 36,
  kFloat8E8M0 = 37,
  kOther = 63,
};

// Names are torch's.
const char* name(Dtype dtype);
Dtype dtype_named(std::string_view name);

// In bytes, and 0 for kOther.
int64_t width_of(Dtype dtype);

using Dtypes = Set<Dtype>;

// Short names, for tables.
namespace sets {
constexpr Dtypes kBool = Dtype::kBool;
constexpr Dtypes kI8 = Dtype::kInt8, kI16 = Dtype::kInt16;
constexpr Dtypes kI32 = Dtype::kInt32, kI64 = Dtype::kInt64;
constexpr Dtypes kU8 = Dtype::kUInt8, kU16 = Dtype::kUInt16;
constexpr Dtypes kU32 = Dtype::kUInt32, kU64 = Dtype::kUInt64;
constexpr Dtypes kF16 = Dtype::kFloat16, kBf16 = Dtype::kBFloat16;
constexpr Dtypes kF32 = Dtype::kFloat32, kF64 = Dtype::kFloat64;
constexpr Dtypes kC32 = Dtype::kComplex32, kC64 = Dtype::kComplex64, kC128 = Dtype::kComplex128;
constexpr Dtypes kF8 = Dtypes(Dtype::kFloat8E5M2) + Dtype::kFloat8E4M3;
constexpr Dtypes kE8M0 = Dtype::kFloat8E8M0;

// What nearly every kernel takes.
constexpr Dtypes kBasic = kBool + kI8 + kU8 + kI32 + kI64 + kF16 + kF32;
constexpr Dtypes kWideUnsigned = kU16 + kU32 + kU64;
constexpr Dtypes kBasicAndIntegers = kBasic + kI16 + kWideUnsigned;
// What the AI CPU adds to most kernels.
constexpr Dtypes kDoubleAndComplex = kF64 + kC64 + kC128;
}  // namespace sets

}  // namespace cann_ops::cann
