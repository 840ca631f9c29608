// Builds 16 bytes of output from a few loads and byte shuffles. The tables come from the strides,
// so one kernel serves reversals, small steps, pixels of a few channels and small filters.
#pragma once

#include <array>
#include <optional>

#include "cpu/kernels/rows.h"

namespace cann_ops::cpu::CANN_OPS_ISA {
namespace {  // see entry.h

constexpr size_t kMaxLoads = 8;
constexpr int64_t kLanesPerLine = kCacheLine / kLaneBytes;

struct Pick {
  int64_t offset;
  Lane table;
};
using Recipe = InlineVector<Pick, kMaxLoads>;

// Where each byte of a lane of output comes from.
using LaneSources = std::array<int64_t, kLaneBytes>;

// Covers the first `wanted` bytes with the fewest loads. The loads stay between the lowest and the
// highest of all 16 sources, which is what keeps the kernel inside the tensor.
inline std::optional<Recipe> find_recipe(const LaneSources& sources, int64_t wanted) {
  const auto [lowest, highest] = std::minmax_element(sources.begin(), sources.end());
  const int64_t last_load = *highest + 1 - kLaneBytes;
  if (last_load < *lowest) {
    return std::nullopt;
  }
  Recipe recipe;
  for (int64_t covered = *lowest;;) {
    int64_t next = *highest + 1;
    for (int64_t i = 0; i < wanted; ++i) {
      next = sources[i] >= covered ? std::min(next, sources[i]) : next;
    }
    if (next > *highest) {
      return recipe;
    }
    if (recipe.size() == kMaxLoads) {
      return std::nullopt;
    }
    Pick pick{std::min(next, last_load), {}};
    covered = pick.offset + kLaneBytes;
    for (int64_t i = 0; i < kLaneBytes; ++i) {
      const bool taken = sources[i] >= next && sources[i] < covered;
      pick.table[i] = taken ? sources[i] - pick.offset : kNoByte;
    }
    recipe.push_back(pick);
  }
}

// A unit is the innermost axes that fit in a lane together, such as a pixel. A row is a column of
// units. Each step stores a lane and keeps its whole units; the next step overwrites the rest.
struct Shuffle {
  int64_t unit_bytes;
  int64_t units_per_step;
  Recipe step;
  Recipe last_lane;  // relative to the row's last unit; only where units do not fill a lane
};

inline std::optional<Shuffle> plan_units(const LaneSources& unit, int64_t unit_bytes,
                                         const Axis& column) {
  if (column.target_stride != unit_bytes || unit_bytes * column.length < kLaneBytes) {
    return std::nullopt;
  }
  LaneSources first{};
  LaneSources last{};
  for (int64_t i = 0, byte = 0, offset = 0; i < kLaneBytes; ++i) {
    first[i] = unit[byte] + offset;
    last[kLaneBytes - 1 - i] = unit[unit_bytes - 1 - byte] - offset;
    if (++byte == unit_bytes) {
      byte = 0;
      offset += column.source_stride;
    }
  }
  const int64_t units_per_step = kLaneBytes / unit_bytes;
  const auto step = find_recipe(first, units_per_step * unit_bytes);
  const auto last_lane = kLaneBytes % unit_bytes == 0 ? Recipe{} : find_recipe(last, kLaneBytes);
  if (!step || !last_lane) {
    return std::nullopt;
  }
  return Shuffle{unit_bytes, units_per_step, *step, *last_lane};
}

// On success the unit's axes are gone from `axes`, whose last axis is then the column.
inline std::optional<Shuffle> plan_shuffle(Axes& axes) {
  Axes rest = axes;
  LaneSources unit{};
  int64_t unit_bytes = 1;
  while (rest.size() > 1 && rest.back().target_stride == unit_bytes &&
         unit_bytes * rest.back().length <= kLaneBytes) {
    const Axis axis = rest.pop_back();
    for (int64_t i = unit_bytes; i < unit_bytes * axis.length; ++i) {
      unit[i] = unit[i - unit_bytes] + axis.source_stride;
    }
    unit_bytes *= axis.length;
  }
  const auto shuffle =
      axes.back().length < kLaneBytes ? plan_units(unit, unit_bytes, rest.back()) : std::nullopt;
  if (shuffle) {
    axes = rest;
  }
  return shuffle;
}

// A recipe with its length known to the compiler, so that its tables stay in registers.
template <size_t Loads, class V>
class Picker {
 public:
  explicit Picker(const Recipe& recipe) {
    for (size_t i = 0; i < Loads; ++i) {
      offsets_[i] = recipe[i].offset;
      tables_[i] = load_lanes<V>(reinterpret_cast<const char*>(&recipe[i].table), 0);
    }
  }
  CANN_OPS_INLINE V operator()(const char* source, int64_t lane_stride) const {
    V result{};
    for (size_t i = 0; i < Loads; ++i) {
      result |= lookup(load_lanes<V>(source + offsets_[i], lane_stride), tables_[i]);
    }
    return result;
  }

 private:
  std::array<int64_t, Loads> offsets_{};
  std::array<V, Loads> tables_{};
};

// Steps of exactly one lane join up into whole vectors.
template <size_t Loads>
__attribute__((noinline)) void shuffle_whole_lanes(const Rows& rows, const Shuffle& shuffle) {
  const Picker<Loads, Vector> pick_vector(shuffle.step);
  const Picker<Loads, Lane> pick_lane(shuffle.step);
  const int64_t stride = shuffle.units_per_step * rows.column.source_stride;
  const int64_t row_bytes = rows.column.length * shuffle.unit_bytes;
  const int64_t last = (rows.column.length - shuffle.units_per_step) * rows.column.source_stride;
  const Lookahead ahead = Lookahead::along(rows, shuffle.unit_bytes);
  if (row_bytes <= 2 * kLaneBytes) {
    for_each_row(rows, [=](const char* source, char* target) {
      ahead.prefetch(source, target);
      store(target, pick_lane(source, 0));
      store(target + row_bytes - kLaneBytes, pick_lane(source + last, 0));
    });
    return;
  }
  // The last vector steps back, and overlaps the one before.
  const int64_t last_vector = last - (kLanes - 1) * stride;
  for_each_row(rows, [=](const char* source, char* target) {
    char* const end = target + row_bytes - kVectorBytes;
    const char* from = source;
    char* to = target;
    for (; to + kCacheLine - kVectorBytes < end; to += kCacheLine) {
      // A line of output draws on about one line of input for each load.
      constexpr int64_t kLines = std::min<int64_t>(Loads, kLanesPerLine);
      for (int64_t line = 0; line < kLines; ++line) {
        __builtin_prefetch(from + ahead.source + line * kLanesPerLine / kLines * stride);
      }
      __builtin_prefetch(to + ahead.target, /*for writing*/ 1);
      for (int64_t done = 0; done < kCacheLine; done += kVectorBytes, from += kLanes * stride) {
        store(to + done, pick_vector(from, stride));
      }
    }
    for (; to < end; to += kVectorBytes, from += kLanes * stride) {
      ahead.prefetch(from, to);
      store(to, pick_vector(from, stride));
    }
    store(end, pick_vector(source + last_vector, stride));
  });
}

// Fills each row from its end, so that the reads go upwards.
template <class V>
__attribute__((noinline)) void reverse_whole_lanes(const Rows& rows, const Shuffle& shuffle) {
  const Picker<1, V> pick_vector(shuffle.step);
  const int64_t row_bytes = rows.column.length * shuffle.unit_bytes;
  const Lookahead ahead = row_bytes < 8 * kCacheLine && hardware_keeps_up()
                              ? Lookahead{}
                              : Lookahead::along(turned_around(rows), shuffle.unit_bytes);
  for_each_row(rows, [=](const char* source, char* target) {
    const auto move_vector = [&](int64_t done) {
      store(target + done, pick_vector(source - done, -kLaneBytes));
    };
    int64_t next = row_bytes - kVectorBytes;
    for (; next >= kCacheLine; next -= kCacheLine) {
      ahead.prefetch(source - next, target + next);
      for (int64_t part = 0; part < kCacheLine; part += kVectorBytes) {
        move_vector(next - part);
      }
    }
    for (; next > 0; next -= kVectorBytes) {
      move_vector(next);
    }
    ahead.prefetch(source, target);
    move_vector(0);
  });
}

template <size_t Loads>
__attribute__((noinline)) void shuffle_partial_lanes(const Rows& rows, const Shuffle& shuffle) {
  const Picker<Loads, Lane> pick_lane(shuffle.step);
  const int64_t stride = shuffle.units_per_step * rows.column.source_stride;
  const int64_t step_bytes = shuffle.units_per_step * shuffle.unit_bytes;
  const int64_t last_lane = rows.column.length * shuffle.unit_bytes - kLaneBytes;
  const int64_t last_unit = (rows.column.length - 1) * rows.column.source_stride;
  const Lookahead ahead = Lookahead::along(rows, shuffle.unit_bytes);
  for_each_row(rows, [=, &shuffle](const char* source, char* target) {
    int64_t done = 0;
    int64_t offset = 0;
    while (done + (kLanesPerLine - 1) * step_bytes < last_lane) {
      ahead.prefetch(source + offset, target + done);
      for (int64_t step = 0; step < kLanesPerLine; ++step, done += step_bytes, offset += stride) {
        store(target + done, pick_lane(source + offset, 0));
      }
    }
    ahead.prefetch(source + offset, target + done);
    for (; done < last_lane; done += step_bytes, offset += stride) {
      store(target + done, pick_lane(source + offset, 0));
    }
    decltype(pick_lane(source, 0)) tail{};
    for (const Pick& pick : shuffle.last_lane) {
      tail |= lookup(load<decltype(tail)>(source + last_unit + pick.offset), pick.table);
    }
    store(target + last_lane, tail);
  });
}

// On AMD, stores that go downwards cost a third more unless they are aligned.
inline bool suits_reversal(const Axis& column, int64_t unit_bytes) {
  const int64_t row_bytes = column.length * unit_bytes;
  return column.source_stride == -unit_bytes && row_bytes > kCacheLine &&
         (row_bytes % kLaneBytes == 0 || !is_amd());
}

template <size_t Loads = 1>
void shuffle_rows(const Rows& rows, const Shuffle& shuffle) {
  if (shuffle.step.size() > Loads) {
    if constexpr (Loads < kMaxLoads) {
      shuffle_rows<Loads + 1>(rows, shuffle);
    }
  } else if (shuffle.units_per_step * shuffle.unit_bytes != kLaneBytes) {
    shuffle_partial_lanes<Loads>(rows, shuffle);
  } else if (Loads == 1 && suits_reversal(rows.column, shuffle.unit_bytes)) {
    reverse_whole_lanes<Vector>(rows, shuffle);
  } else {
    shuffle_whole_lanes<Loads>(rows, shuffle);
  }
}

}  // namespace
}  // namespace cann_ops::cpu::CANN_OPS_ISA
