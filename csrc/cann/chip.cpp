#include "cann/chip.h"

#include <algorithm>
#include <cctype>

namespace cann_ops::cann {
namespace {

constexpr Apis kUnlistedOnThe910{Api::kRepeatInterleave, Api::kScatter, Api::kIndexCopy,
                                 Api::kMaskedScatter};
constexpr Apis kListedOnThe310B{Api::kCopy, Api::kIndex, Api::kEmbedding, Api::kMemset};
constexpr Apis kLackingOnThe310B{Api::kSliceV2, Api::kFlip,   Api::kZero,        Api::kFill,
                                 Api::kPad,     Api::kGather, Api::kIndexSelect, Api::kCat};

// CANN 9's pages no longer list aclnnFlip and aclnnGather for the 910 and the 310P. Earlier ones
// do, and torch_npu calls them there.
// clang-format off
constexpr Chip kChips[] = {
    {"910", "Ascend910A", "Ascend910A", Tier::kBeforeA2, 800'000,
     {Trait::kMaySpill, Trait::kScattersRows},
     {}, kUnlistedOnThe910},
    {"A2", "Ascend910B", "Ascend910B1", Tier::kA2, 400'000, Trait::kLetsBFloat16In},
    {"A3", "Ascend910_93", "Ascend910_9391", Tier::kA2, 400'000, Trait::kLetsBFloat16In},
    {"950", "Ascend950", "Ascend950PR", Tier::k950, 400'000,
     {Trait::kLetsBFloat16In, Trait::kWritesAnyStrides}},
    {"310P", "Ascend310P", "Ascend310P3", Tier::kBeforeA2, 31,
     {Trait::kLetsBFloat16In, Trait::kMaySpill, Trait::kDamagesNextElement,
      Trait::kCastsFloat32ToShorter, Trait::kNarrowsGatherIndex, Trait::kTilesAllIntegers,
      Trait::kScattersMatrices},
     Api::kSliceV2, kUnlistedOnThe910 + Apis{Api::kIndexPut, Api::kTril}},
    {"310B", "Ascend310B", "Ascend310B1", Tier::kBeforeA2, 0,
     {Trait::kLetsBFloat16In, Trait::kJoinsBFloat16, Trait::kRollsOnAiCpu,
      Trait::kPutsAtomically},
     kLackingOnThe310B, ~kListedOnThe310B},
};
// clang-format on
constexpr const Chip& k910 = kChips[0];
constexpr Chip kUnknown{"unknown", "", "", k910.tier, k910.dma_limit, k910.traits};

bool starts_with(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

std::string in_capitals(std::string_view text) {
  std::string result(text);
  std::transform(text.begin(), text.end(), result.begin(),
                 [](unsigned char letter) { return std::toupper(letter); });
  return result;
}

}  // namespace

const Chip& identify_chip(std::string_view soc) {
  // With no digit after it, Ascend910B is a first-generation 910.
  if (soc == "Ascend910B" || starts_with(in_capitals(soc), "ASCEND910PR")) {
    return k910;
  }
  for (const Chip& chip : kChips) {
    if (starts_with(soc, chip.prefix)) {
      return chip;
    }
  }
  return kUnknown;
}

std::string family_names() {
  std::string names;
  for (const Chip& chip : kChips) {
    names.append(names.empty() ? "" : ", ").append(chip.family);
  }
  return names;
}

std::string full_name(std::string_view spoken) {
  if (identify_chip(spoken).is_known()) {
    return std::string(spoken);
  }
  std::string model = in_capitals(spoken);
  // These are the names that the A2 and the A3 go by among their users.
  model = model == "910B" ? "A2" : model == "910C" ? "A3" : model;
  for (const Chip& chip : kChips) {
    if (model == chip.family) {
      return chip.example;
    }
  }
  std::string soc = "Ascend" + model.substr(starts_with(model, "ASCEND") ? 6 : 0);
  if (identify_chip(soc).is_known()) {
    return soc;
  }
  return starts_with(spoken, "Ascend") ? std::string(spoken) : "";  // perhaps a chip of the future
}

}  // namespace cann_ops::cann
