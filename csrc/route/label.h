#pragma once

#include "route/route.h"

namespace cann_ops::route {

// What a description of a call's tensors has to respect.
struct Layout {
  int64_t run;        // innermost bytes that stay together
  int64_t alignment;  // the bitwise or of every offset and stride, in bytes
  size_t outer_axes;  // the axes besides the run
};

// Prefers the AI Core, then the input's own width, then its own dtype.
Label choose_label(Api api, const Input& input, const Layout& layout, const Chip& chip);

}  // namespace cann_ops::route
