// A slice whose size or bounds are symbols, while torch traces.
#pragma once

#include <c10/core/SymInt.h>

#include "window/window.h"

namespace cann_ops {

// As for int64_t. A branch on a symbol becomes a guard and costs a recompilation, so where it can
// this clamps with min and max instead.
Range<c10::SymInt> slice_range(const c10::SymInt& size, const c10::SymInt& start,
                               const c10::SymInt& end, const c10::SymInt& step);

}  // namespace cann_ops
