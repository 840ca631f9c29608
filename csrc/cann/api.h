// The aclnn calls that the model knows. api.cpp has a row for each.
#pragma once

#include <optional>
#include <string_view>

#include "cann/set.h"
#include "window/export.h"

namespace cann_ops::cann {

enum class Api : uint8_t {
  kSliceV2,
  kFlip,
  kCopy,
  kZero,
  kFill,
  kPad,
  kIndex,
  kGather,
  kIndexSelect,
  kCat,
  kStack,
  kRoll,
  kRepeat,
  kRepeatInterleave,
  kWhere,
  kEmbedding,
  kTril,
  kTriu,
  kReflectionPad1d,
  kReflectionPad2d,
  kReplicationPad1d,
  kReplicationPad2d,
  kReplicationPad3d,
  kOne,
  kIndexPut,
  kScatter,
  kIndexCopy,
  kMaskedFill,
  kMaskedScatter,
  kMemset,  // the runtime's, and not an aclnn call
};
using Apis = Set<Api>;

CANN_OPS_EXPORT const char* name(Api api);
std::optional<Api> api_named(std::string_view name);

}  // namespace cann_ops::cann
