#include "cann/dtype.h"

namespace cann_ops::cann {
namespace {

struct Entry {
  Dtype dtype;
  const char* name;
  int64_t width;
};

constexpr Entry kOther{Dtype::kOther, "other", 0};
constexpr Entry kEntries[] = {
    {Dtype::kFloat32, "float32", 4},
    {Dtype::kFloat16, "float16", 2},
    {Dtype::kBFloat16, "bfloat16", 2},
    {Dtype::kUInt8, "uint8", 1},
    {Dtype::kInt8, "int8", 1},
    {Dtype::kInt16, "int16", 2},
    {Dtype::kInt32, "int32", 4},
    {Dtype::kInt64, "int64", 8},
    {Dtype::kBool, "bool", 1},
    {Dtype::kUInt16, "uint16", 2},
    {Dtype::kUInt32, "uint32", 4},
    {Dtype::kUInt64, "uint64", 8},
    {Dtype::kFloat64, "float64", 8},
    {Dtype::kComplex32, "complex32", 4},
    {Dtype::kComplex64, "complex64", 8},
    {Dtype::kComplex128, "complex128", 16},
    {Dtype::kFloat8E5M2, "float8_e5m2", 1},
    {Dtype::kFloat8E4M3, "float8_e4m3fn", 1},
    {Dtype::kFloat8E8M0, "float8_e8m0fnu", 1},
};

template <class Matches>
const Entry& find(Matches matches) {
  for (const Entry& entry : kEntries) {
    if (matches(entry)) {
      return entry;
    }
  }
  return kOther;
}

const Entry& entry_of(Dtype dtype) {
  return find([=](const Entry& entry) { return entry.dtype == dtype; });
}

}  // namespace

const char* name(Dtype dtype) { return entry_of(dtype).name; }

int64_t width_of(Dtype dtype) { return entry_of(dtype).width; }

Dtype dtype_named(std::string_view name) {
  return find([=](const Entry& entry) { return entry.name == name; }).dtype;
}

}  // namespace cann_ops::cann
