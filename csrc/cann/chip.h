// The families of chips.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "window/export.h"

namespace cann_ops::cann {

// CANN treats the A3 as it does the A2. A chip that we do not know is taken for a 910, whose rules
// are the strictest of those that have every call.
enum class Chip : uint8_t { kUnknown, k910, k310P, k310B, kA2, kA3, k950 };

inline bool is_a2_or_a3(Chip chip) { return chip == Chip::kA2 || chip == Chip::kA3; }
inline bool is_before_a2(Chip chip) { return chip < Chip::kA2; }

// `soc` is what aclrtGetSocName returns.
CANN_OPS_EXPORT Chip identify_chip(std::string_view soc);

const char* family_name(Chip chip);

// As "910, A2, ...".
std::string family_names();

// A chip's full name, for what people call it: "A2", "a2", "910B", "310p3". Empty if we know none.
std::string full_name(std::string_view spoken);

}  // namespace cann_ops::cann
