#include "cann/call.h"

namespace cann_ops::cann {
namespace {

// In the order of Api.
constexpr const char* kNames[] = {
    "aclnnSliceV2",           "aclnnFlip",          "aclnnInplaceCopy", "aclnnInplaceZero",
    "aclnnInplaceFillScalar", "aclnnConstantPadNd", "aclnnIndex",       "aclnnGather",
    "aclnnIndexSelect",       "aclnnCat",           "aclrtMemsetAsync",
};

}  // namespace

const char* name(Api api) { return kNames[static_cast<size_t>(api)]; }

std::optional<Api> api_named(std::string_view name) {
  for (size_t index = 0; index < std::size(kNames); ++index) {
    if (kNames[index] == name) {
      return static_cast<Api>(index);
    }
  }
  return std::nullopt;
}

// CANN 9's pages no longer list aclnnFlip and aclnnGather for the 910 and the 310P. Earlier ones
// do, and torch_npu calls them there.
bool chip_has(Chip chip, Api api) {
  if (chip == Chip::k310B) {
    return api == Api::kCopy || api == Api::kIndex || api == Api::kMemset;
  }
  return chip != Chip::k310P || api != Api::kSliceV2;
}

}  // namespace cann_ops::cann
