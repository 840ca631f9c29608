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
  kLetsBFloat16In,         // past the checks that refuse it on the 910
  kJoinsBFloat16,          // aclnnCat takes it, though the tier lacks it
  kCastsFloat32ToShorter,  // to int8 and int16, and back from int16, on the AI Core
  kNarrowsGatherIndex,     // a large int64 index becomes int32 first
  kTilesAllIntegers,       // as the A2 does
  kRollsOnAiCpu,
  kPutsAtomically,    // IndexPut takes any amount of the common dtypes, as on the A2
  kScattersRows,      // the first ScatterElements kernel
  kScattersMatrices,  // the second, for rank 2 only
};

struct Chip {
  const char* family;
  std::string_view prefix;  // of what aclrtGetSocName returns
  const char* example;
  Tier tier;
  int64_t dma_limit;  // the most bytes that a contiguous copy gives to the DMA engine
  Set<Trait> traits;
  // These two are from the vendor's API pages, and phase 1 checks neither. A call that the chip
  // lacks is known to fail. One that is only not listed may work, but no cure rests on it.
  Apis lacks{};
  Apis unlisted{};

  bool has(Trait trait) const { return traits.has(trait); }
  bool has(Api api) const { return !lacks.has(api); }
  bool is_listed(Api api) const { return has(api) && !unlisted.has(api); }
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
