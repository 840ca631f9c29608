// Remembers where the latest autograd nodes were made, so that a gradient is charged to its forward
// line. A node is known by its thread and its sequence number.
#pragma once

#include <ATen/record_function.h>

#include <array>
#include <atomic>

namespace cann_ops::audit {

struct Origin {
  int64_t place = -1;      // Python's number for a source line
  bool is_hidden = false;  // made by what the CPU builds an op from, which torch_npu serves whole
};

struct NodeEntry {
  std::atomic<uint64_t> key;
  std::atomic<int64_t> origin;
};
inline std::array<NodeEntry, size_t{1} << 17> nodes;

inline uint64_t key_of(uint64_t thread, uint64_t number) {
  return thread * 0x9E3779B97F4A7C15U + number;
}

inline void note_nodes(uint64_t first, uint64_t end, Origin origin) {
  for (uint64_t number = first; number < end; ++number) {
    const uint64_t key = key_of(at::RecordFunction::currentThreadId(), number);
    NodeEntry& entry = nodes[key % nodes.size()];
    entry.origin.store(2 * origin.place + (origin.is_hidden ? 1 : 0), std::memory_order_relaxed);
    entry.key.store(key, std::memory_order_release);
  }
}

inline Origin origin_of(uint64_t thread, int64_t number) {
  const uint64_t key = key_of(thread, number);
  const NodeEntry& entry = nodes[key % nodes.size()];
  if (entry.key != key) {
    return {};
  }
  const int64_t origin = entry.origin;
  return {origin >> 1, (origin & 1) != 0};
}

}  // namespace cann_ops::audit
