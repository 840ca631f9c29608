// What each family of chips can do, from the vendor's API pages and operator sources.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "window/export.h"

namespace cann_ops::route {

enum class Api : uint8_t { kSliceV2, kFlip, kCopy, kZero };

CANN_OPS_EXPORT const char* name(Api api);

// The values are aclDataType's. kOther is any dtype that CANN is never told about.
enum class DataType : uint8_t {
  kFloat32 = 0,
  kFloat16 = 1,
  kInt8 = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 6,
  kInt64 = 9,
  kBool = 12,
  kComplex128 = 17,
  kBFloat16 = 27,
  kOther = 63,
};

const char* name(DataType dtype);

struct Chip {
  const char* family;
  bool has_slice;
  bool has_flip;
  bool has_bfloat16;
  bool flips_any_width;  // bytes and bfloat16 too, on the AI Core
};

// `soc` is what aclrtGetSocName returns.
CANN_OPS_EXPORT Chip identify_chip(std::string_view soc);

// A chip's name for a family's, which may be in any case. Empty for any other text.
std::string_view example_of(std::string_view family);

// As "910, A2, ...".
std::string family_names();

bool runs_on_ai_core(Api api, DataType dtype, const Chip& chip);

}  // namespace cann_ops::route
