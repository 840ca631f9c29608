#pragma once

#include <cstdint>

namespace cann_ops::cann {

// A set of the values of an enum, all below 64.
template <class Member>
class Set {
 public:
  constexpr Set() = default;
  template <class... More>
  constexpr Set(Member first, More... more) : bits_((bit(first) | ... | bit(more))) {}

  constexpr bool has(Member member) const { return (bits_ & bit(member)) != 0; }
  constexpr Set operator+(Set other) const { return Set(bits_ | other.bits_); }
  constexpr Set operator-(Set other) const { return Set(bits_ & ~other.bits_); }
  constexpr Set operator~() const { return Set(~bits_); }

 private:
  explicit constexpr Set(uint64_t bits) : bits_(bits) {}
  static constexpr uint64_t bit(Member member) { return uint64_t{1} << static_cast<int>(member); }

  uint64_t bits_ = 0;
};

}  // namespace cann_ops::cann
