// CANN's dtypes, and casts between them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>

namespace fake {

enum Dtype : int {
  kFloat = 0,
  kHalf = 1,
  kInt8 = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 6,
  kUInt16 = 7,
  kUInt32 = 8,
  kInt64 = 9,
  kUInt64 = 10,
  kDouble = 11,
  kBool = 12,
  kComplex64 = 16,
  kComplex128 = 17,
  kBFloat16 = 27,
  kComplex32 = 33,
  kFloat8E5M2 = 35,
  kFloat8E4M3 = 36,
  kFloat8E8M0 = 37,
};

inline bool among(int dtype, std::initializer_list<int> dtypes) {
  return std::find(dtypes.begin(), dtypes.end(), dtype) != dtypes.end();
}

inline bool is_float8(int dtype) { return among(dtype, {kFloat8E5M2, kFloat8E4M3, kFloat8E8M0}); }

int64_t width_of(int dtype);

// By value, even between equal dtypes, as CANN converts a scalar. So a NaN loses its payload.
void convert(const char* from, int from_dtype, char* to, int to_dtype);

}  // namespace fake
