// Brings tensors to the route code, for the NPU kernels and for explain alike.
#pragma once

#include <c10/core/ScalarType.h>
#include <c10/util/Exception.h>

#include "route/route.h"

namespace cann_ops {

inline route::DataType cann_dtype(c10::ScalarType dtype) {
  using route::DataType;
  switch (dtype) {
    case c10::kFloat:
      return DataType::kFloat32;
    case c10::kHalf:
      return DataType::kFloat16;
    case c10::kBFloat16:
      return DataType::kBFloat16;
    case c10::kChar:
      return DataType::kInt8;
    case c10::kByte:
      return DataType::kUInt8;
    case c10::kShort:
      return DataType::kInt16;
    case c10::kInt:
      return DataType::kInt32;
    case c10::kLong:
      return DataType::kInt64;
    case c10::kBool:
      return DataType::kBool;
    default:
      return DataType::kOther;
  }
}

inline route::Input route_input(c10::ScalarType dtype, int64_t offset, c10::IntArrayRef strides) {
  return {cann_dtype(dtype), static_cast<int64_t>(c10::elementSize(dtype)), offset, strides.data()};
}

inline const route::Route& checked_route(std::string_view op, std::string_view soc,
                                         const std::optional<route::Route>& route) {
  TORCH_CHECK_NOT_IMPLEMENTED(route.has_value(), op, ": reversing an axis needs aclnnFlip, which ",
                              soc, " does not have. Reverse the data on the CPU, before it is ",
                              "moved to the NPU.");
  return *route;
}

}  // namespace cann_ops
