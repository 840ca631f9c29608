// Converts contiguous numbers. The loops have no branches, so the compiler vectorises them for each
// instruction set.
//
// torch's own loops disagree with one another on a NaN's bits, on a float beyond an integer's range
// and on a bool above 1. Such a value is reported, and the caller leaves the cast to torch.
#pragma once

#include <type_traits>

#include "cpu/kernels/entry.h"
#include "cpu/kernels/simd.h"

namespace cann_ops::cpu::CANN_OPS_ISA {
namespace {  // see entry.h

enum class Bool : uint8_t {};
enum class Half : uint16_t {};
enum class BFloat : uint16_t {};

template <class To, class From>
CANN_OPS_INLINE To same_bits(From from) {
  return load<To>(reinterpret_cast<const char*>(&from));
}

CANN_OPS_INLINE int32_t choose(bool condition, int32_t yes, int32_t no) {
  const int32_t mask = -static_cast<int32_t>(condition);
  return (yes & mask) | (no & ~mask);
}

constexpr int32_t kMagnitude = 0x7FFFFFFF;
constexpr int32_t kInfinity = 0x7F800000;
constexpr int32_t kHalfInfinity = 0x7C00;
constexpr int32_t kHalfShift = 13;               // the bits of a float's fraction that a half lacks
constexpr int32_t kHalfRebias = 112 << 23;       // from a half's exponent to a float's
constexpr int32_t kHalfLeastNormal = 113 << 23;  // as a float

// The value, in a type that has arithmetic.
template <class Number>
CANN_OPS_INLINE auto widened(Number number) {
  if constexpr (std::is_same_v<Number, Bool>) {
    return static_cast<uint8_t>(number);
  } else if constexpr (std::is_same_v<Number, BFloat>) {
    return same_bits<float>(static_cast<uint32_t>(number) << 16);
  } else if constexpr (std::is_same_v<Number, Half>) {
    const int32_t size = static_cast<int32_t>(number) & 0x7FFF;
    const int32_t shifted = size << kHalfShift;
    // A subnormal is the least normal with the same fraction, less the least normal.
    const float small =
        same_bits<float>(shifted + kHalfLeastNormal) - same_bits<float>(kHalfLeastNormal);
    const int32_t large = choose(size >= kHalfInfinity, shifted | kInfinity, shifted + kHalfRebias);
    const uint32_t sign = (static_cast<uint32_t>(number) & 0x8000) << 16;
    return same_bits<float>(sign | choose(size < 0x400, same_bits<int32_t>(small), large));
  } else {
    return number;
  }
}

// Rounds to the nearest, and a tie to an even last bit.
template <int Dropped>
CANN_OPS_INLINE uint32_t rounded(uint32_t bits) {
  return (bits + (1U << (Dropped - 1)) - 1 + (bits >> Dropped & 1)) >> Dropped;
}

template <class To, class Wide>
CANN_OPS_INLINE To narrowed(Wide value) {
  if constexpr (std::is_same_v<To, Bool>) {
    return static_cast<Bool>(value != 0);
  } else if constexpr (std::is_same_v<To, BFloat>) {
    return static_cast<BFloat>(rounded<16>(same_bits<uint32_t>(static_cast<float>(value))));
  } else if constexpr (std::is_same_v<To, Half>) {
    const auto bits = same_bits<uint32_t>(static_cast<float>(value));
    const auto size = static_cast<int32_t>(bits & kMagnitude);
    // The last bit of a float near 0.5 is worth a half's least subnormal, so the sum rounds to it.
    const int32_t small =
        same_bits<int32_t>(same_bits<float>(size) + 0.5F) - same_bits<int32_t>(0.5F);
    const auto normal = static_cast<int32_t>(rounded<kHalfShift>(size - kHalfRebias));
    const int32_t large = normal < kHalfInfinity ? normal : kHalfInfinity;
    return static_cast<Half>((bits >> 16 & 0x8000) | choose(size < kHalfLeastNormal, small, large));
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To>
bool convert_as(const char* __restrict source, char* __restrict target, int64_t count) {
  using Wide = decltype(widened(From{}));
  constexpr bool kTruncates = std::is_floating_point_v<Wide> && std::is_integral_v<To>;
  std::conditional_t<sizeof(From) == 1, uint8_t, int32_t> unusual = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Wide value = widened(load<From>(source + i * sizeof(From)));
    if constexpr (std::is_floating_point_v<Wide>) {
      constexpr int32_t kBelowInt32 = 0x4EFFFFFF;
      const auto bits = same_bits<int32_t>(static_cast<float>(value));
      const bool is_plain = (bits & kMagnitude) <= (kTruncates ? kBelowInt32 : kInfinity);
      unusual |= !is_plain;
      if constexpr (kTruncates) {
        const auto whole = static_cast<int32_t>(same_bits<float>(choose(is_plain, bits, 0)));
        store(target + i * sizeof(To), static_cast<To>(whole));
        continue;
      }
    } else if constexpr (std::is_same_v<From, Bool>) {
      unusual |= value & ~1;
    }
    store(target + i * sizeof(To), narrowed<To>(value));
  }
  return unusual == 0;
}

// In the order of cpu::Number.
template <class Visit>
Converter with_type(Number number, const Visit& visit) {
  const auto nth = [&](auto... types) {
    const Converter found[] = {visit(types)...};
    return found[static_cast<size_t>(number)];
  };
  return nth(Bool{}, uint8_t{}, int8_t{}, int16_t{}, int32_t{}, int64_t{}, Half{}, BFloat{},
             float{}, double{});
}

inline Converter converter_between(Number from, Number to) {
  return with_type(from, [&](auto source) {
    return with_type(to, [&](auto target) -> Converter {
      using From = decltype(source);
      using To = decltype(target);
      // A double would be rounded on its way through a float, which torch does only for bfloat16.
      constexpr bool kRoundsTwice =
          std::is_same_v<From, double> && (std::is_integral_v<To> || std::is_same_v<To, Half>);
      if constexpr (std::is_same_v<From, To> || kRoundsTwice) {
        return nullptr;
      } else {
        return convert_as<From, To>;
      }
    });
  });
}

}  // namespace
}  // namespace cann_ops::cpu::CANN_OPS_ISA
