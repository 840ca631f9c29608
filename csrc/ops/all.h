#pragma once

#include "ops/flip.h"
#include "ops/slice_v2.h"
#include "ops/strided_slice.h"

namespace cann_ops {

// Both libraries register their implementations from this list, so no device can miss an op.
template <class Visit>
void for_each_op(Visit visit) {
  visit(Flip{});
  visit(SliceV2{});
  visit(StridedSlice{});
  visit(SliceBackward{});
}

}  // namespace cann_ops
