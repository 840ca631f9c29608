// The families of chips, each a row of traits.
#pragma once

#include <string>

#include "cann/api.h"

namespace cann_ops::cann {

// Which kernels a chip has, and for which dtypes.
enum class Tier : uint8_t { kBeforeA2, kA2, k950 };

enum class Trait : uint8_t {
  kWritesAnyStrides,       // ViewCopy is on the AI Core for every target
  kMaySpill,               // a kernel can write past a target's end, so CANN adds a copy
  kDamagesNextElement,     // reported of a write to part of a buffer
  kIndexesBFloat16,        // aclnnIndex takes it
  kJoinsBFloat16,          // aclnnCat takes it, though the tier lacks it
  kCastsFloat32ToShorter,  // to int8 and int16, and back from int16, on the AI Core
  kNarrowsGatherIndex,     // a large int64 index becomes int32 first
};

struct Chip {
  const char* family;
  std::string_view prefix;  // of what aclrtGetSocName returns
  const char* example;
  Tier tier;
  int64_t dma_limit;  // the most bytes that a contiguous copy gives to the DMA engine
  Set<Trait> traits;
  Apis lacks{};  // by the vendor's API pages. Phase 1 does not check this: the call fails later

  bool has(Trait trait) const { return traits.has(trait); }
  bool has(Api api) const { return !lacks.has(api); }
  bool is_known() const { return !prefix.empty(); }
};

// `soc` is what aclrtGetSocName returns. A chip that we do not know gets the 910's traits, which
// are the strictest of those that have every call.
CANN_OPS_EXPORT const Chip& identify_chip(std::string_view soc);

// As "910, A2, ...".
std::string family_names();

// A chip's full name, for what people call it: "A2", "a2", "910B", "310p3". Empty if we know none.
std::string full_name(std::string_view spoken);

}  // namespace cann_ops::cann
