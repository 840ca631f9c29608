// A cast with a change of layout, done a tile at a time so that what lies between stays in cache.
#pragma once

#include "cpu/kernels/entry.h"

namespace cann_ops::cpu {

struct Cast {
  Converter convert;
  int64_t source_width;
  int64_t target_width;
  Move move;  // in elements
};

// Whether the source or the target has stretches long enough to convert.
bool has_stretches(const Cast& cast);

// Gives false, with the target partly written, if the converter met a value that it reports.
bool cast_in_tiles(const void* source, void* target, const Cast& cast);

}  // namespace cann_ops::cpu
