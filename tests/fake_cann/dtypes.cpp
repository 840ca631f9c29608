#include "dtypes.h"

#include <cmath>
#include <complex>
#include <cstring>

#include "fake.h"

namespace fake {
namespace {

using Number = std::complex<long double>;  // which holds every int64

// Calls `use` with a zero of the dtype's C++ type, if it has one.
template <class Use>
bool with_type(int dtype, Use use) {
  const auto is = [&](int other, auto zero) { return dtype == other && (use(zero), true); };
  return is(kFloat, float{}) || is(kDouble, double{}) || is(kBool, bool{}) || is(kInt8, int8_t{}) ||
         is(kInt16, int16_t{}) || is(kInt32, int32_t{}) || is(kInt64, int64_t{}) ||
         is(kUInt8, uint8_t{}) || is(kUInt16, uint16_t{}) || is(kUInt32, uint32_t{}) ||
         is(kUInt64, uint64_t{});
}

struct SmallFloat {
  int exponent_bits;
  int fraction_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  int top_exponent() const { return (1 << exponent_bits) - 1; }

  long double decode(uint16_t bits) const {
    const int exponent = bits >> fraction_bits & top_exponent();
    const int fraction = bits & ((1 << fraction_bits) - 1);
    const long double special = fraction == 0 ? INFINITY : NAN;
    const long double size = exponent == top_exponent()
                                 ? special
                                 : std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0),
                                              std::max(exponent, 1) - bias() - fraction_bits);
    return bits >> 15 != 0 ? -size : size;
  }

  uint16_t encode(long double value) const {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    const long infinity = top_exponent() << fraction_bits;
    if (!std::isfinite(value)) {
      return sign | (std::isnan(value) ? 0x7FFF : infinity);
    }
    const int exponent = std::max(value == 0 ? 1 : std::ilogb(value) + bias(), 1);
    const long units = std::lrint(std::ldexp(std::abs(value), bias() + fraction_bits - exponent));
    return sign | std::min((long{exponent - 1} << fraction_bits) + units, infinity);
  }
};

SmallFloat small_float(int dtype) {
  if (!among(dtype, {kHalf, kBFloat16})) {
    die("casts of dtype " + std::to_string(dtype) + " are not implemented");
  }
  return dtype == kHalf ? SmallFloat{5, 10} : SmallFloat{8, 7};
}

bool is_complex(int dtype) { return among(dtype, {kComplex64, kComplex128}); }
int part_of(int complex) { return complex == kComplex64 ? kFloat : kDouble; }

Number read(const char* bytes, int dtype) {
  if (is_complex(dtype)) {
    const int part = part_of(dtype);
    return {read(bytes, part).real(), read(bytes + width_of(part), part).real()};
  }
  Number number;
  const auto load = [&](auto value) {
    std::memcpy(&value, bytes, sizeof(value));
    number = static_cast<long double>(value);
  };
  if (!with_type(dtype, load)) {
    number = small_float(dtype).decode(static_cast<uint16_t>(read(bytes, kUInt16).real()));
  }
  return number;
}

void write(Number number, char* bytes, int dtype) {
  if (is_complex(dtype)) {
    write(number.real(), bytes, part_of(dtype));
    return write(number.imag(), bytes + width_of(dtype) / 2, part_of(dtype));
  }
  const auto store = [&](auto value) {
    using Type = decltype(value);
    const bool wraps = std::is_integral_v<Type> && dtype != kBool && dtype != kUInt64;
    value = wraps ? static_cast<Type>(static_cast<int64_t>(number.real()))
                  : static_cast<Type>(number.real());
    std::memcpy(bytes, &value, sizeof(value));
  };
  if (number == Number() && is_float8(dtype)) {
    *bytes = 0;
  } else if (!with_type(dtype, store)) {
    write(small_float(dtype).encode(number.real()), bytes, kUInt16);
  }
}

}  // namespace

int64_t width_of(int dtype) {
  if (among(dtype, {kHalf, kBFloat16, kInt16, kUInt16})) {
    return 2;
  }
  if (among(dtype, {kFloat, kInt32, kUInt32, kComplex32})) {
    return 4;
  }
  if (among(dtype, {kDouble, kInt64, kUInt64, kComplex64})) {
    return 8;
  }
  return dtype == kComplex128 ? 16 : 1;
}

void convert(const char* from, int from_dtype, char* to, int to_dtype) {
  write(read(from, from_dtype), to, to_dtype);
}

}  // namespace fake
