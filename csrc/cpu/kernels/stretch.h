// Writes each short run of a contiguous row several times over, as upsampling does. One load of a
// lane feeds several byte shuffles.
#pragma once

#include "cpu/kernels/rows.h"

namespace cann_ops::cpu::CANN_OPS_ISA {
namespace {  // see entry.h

constexpr int64_t kMostCopies = 31;

// The column counts the copies, and the axis outside it walks the row.
inline bool can_stretch(const Rows& rows, int64_t run) {
  const Axis along = innermost(rows.outer);
  return kHasLookup && rows.column.source_stride == 0 && rows.column.target_stride == run &&
         rows.column.length > 1 && rows.column.length <= kMostCopies && 2 * run <= kLaneBytes &&
         along.source_stride == run && along.target_stride == run * rows.column.length &&
         along.length * run >= kLaneBytes;
}

// `Stores` is how many a load feeds, or 0 if the compiler need not know. The last store of a load,
// and the last load of a row, step back and overlap the one before.
template <class V, int64_t Stores>
__attribute__((noinline)) void stretch_with(Rows rows, int64_t run) {
  constexpr int64_t kBytes = sizeof(V);
  const int64_t copies = rows.column.length;
  const int64_t row_bytes = rows.outer.pop_back().length * run;
  const int64_t used = kLaneBytes / run * run;
  const int64_t last_store = used * copies - kBytes;
  const int64_t stores = Stores > 0 ? Stores : (used * copies + kBytes - 1) / kBytes;
  uint8_t sources[kLaneBytes * kMostCopies];
  for (int64_t first = 0, place = 0; first < used; first += run) {
    for (int64_t copy = 0; copy < copies; ++copy) {
      for (int64_t byte = 0; byte < run; ++byte) {
        sources[place++] = first + byte;
      }
    }
  }
  std::array<V, (Stores > 0 ? Stores : kMostCopies)> tables{};
  for (int64_t i = 0; i < stores; ++i) {
    tables[i] =
        load<V>(reinterpret_cast<char*>(sources) + (i + 1 < stores ? i * kBytes : last_store));
  }
  const auto spare = static_cast<uint8_t>(kLaneBytes - used);
  for_each_row(rows, [=](const char* source, char* target) {
    const auto write = [&](const char* from, char* to, uint8_t skipped) {
      constexpr int64_t kAhead = 1024;
      const V bytes = load_lanes<V>(from, 0);
      __builtin_prefetch(to + kAhead, /*for writing*/ 1);
      for (int64_t i = 0; i + 1 < stores; ++i) {
        store(to + i * kBytes, lookup<V>(bytes, tables[i] + skipped));
      }
      store(to + last_store, lookup<V>(bytes, tables[stores - 1] + skipped));
    };
    int64_t done = 0;
    for (; done + kLaneBytes <= row_bytes; done += used) {
      write(source + done, target + done * copies, 0);
    }
    if (done < row_bytes) {
      write(source + row_bytes - kLaneBytes, target + (row_bytes - used) * copies, spare);
    }
  });
}

template <bool Available = kHasLookup>
void stretch_rows(const Rows& rows, int64_t run) {
  if constexpr (Available) {
    const int64_t bytes = kLaneBytes / run * run * rows.column.length;
    if (kLaneBytes < kVectorBytes && bytes < kVectorBytes) {
      stretch_with<Lane, 0>(rows, run);
    } else if (bytes == kVectorBytes) {
      stretch_with<Vector, 1>(rows, run);
    } else if (bytes <= 2 * kVectorBytes) {
      stretch_with<Vector, 2>(rows, run);
    } else {
      stretch_with<Vector, 0>(rows, run);
    }
  }
}

}  // namespace
}  // namespace cann_ops::cpu::CANN_OPS_ISA
