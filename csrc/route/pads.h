// A window in a fill, as one aclnnConstantPadNd. A stepped axis is padded from [length, 1] to
// [length, step], so each step must divide its axis.
#pragma once

#include "route/planner.h"

namespace cann_ops::route {

// The window with each axis lengthened to a multiple of its step.
Window<int64_t> rounded_up(Window<int64_t> window);

// The window is ascending, rounded up and not empty. The target is contiguous and has its sizes.
Route pad(const Window<int64_t>& window, const Operand& values, const Fill& fill, Buffer target,
          const cann::Chip& chip);

}  // namespace cann_ops::route
