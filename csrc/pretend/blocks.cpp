#include "pretend/blocks.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace cann_ops::pretend {
namespace {

constexpr int64_t kMiB = 1 << 20;
constexpr int64_t kPadding = 32;
constexpr int64_t kLeastBlock = 512;
constexpr int64_t kLargeAlignment = 16 << 10;
constexpr int64_t kLargestSmall = kMiB;
constexpr int64_t kSmallSegment = 2 * kMiB;
constexpr int64_t kMiddleSegment = 20 * kMiB;
constexpr int64_t kLeastWithItsOwnSegment = 10 * kMiB;
constexpr int64_t kExpandableRange = kMiddleSegment << 24;

int64_t up_to(int64_t step, int64_t number) { return (number + step - 1) / step * step; }

}  // namespace

int64_t Blocks::rounded(int64_t bytes) { return up_to(kLeastBlock, bytes + kPadding); }

int64_t Blocks::segment_for(int64_t size) {
  if (size <= kLargestSmall) {
    return kSmallSegment;
  }
  return size < kLeastWithItsOwnSegment ? kMiddleSegment : up_to(kSmallSegment, size);
}

Blocks::Pool& Blocks::pool_for(Request request) {
  const bool is_small = request.size <= kLargestSmall;
  Pool& pool = pools_[{request.stream, is_small}];
  pool.is_small = is_small;
  pool.page = is_small ? kSmallSegment : kMiddleSegment;
  return pool;
}

Blocks::Place Blocks::before(Place place) {
  if (place == blocks_.begin()) {
    return blocks_.end();
  }
  const auto earlier = std::prev(place);
  return earlier->first + earlier->second.size == place->first ? earlier : blocks_.end();
}

Blocks::Place Blocks::after(Place place) { return blocks_.find(place->first + place->second.size); }

void Blocks::list(Place place, bool is_listed) {
  const auto& [address, block] = *place;
  if (block.state == kFree && is_listed) {
    block.pool->free.emplace(block.size, address);
    newly_free_.insert(address);
  } else if (block.state == kFree) {
    block.pool->free.erase({block.size, address});
    newly_free_.erase(address);
  } else if (block.state == kUnmapped && is_listed) {
    block.pool->unmapped.insert(address);
  } else if (block.state == kUnmapped) {
    block.pool->unmapped.erase(address);
  }
}

// Leaves the block its first `size` bytes, and gives the rest.
Blocks::Place Blocks::split(Place place, int64_t size) {
  if (size == 0 || size == place->second.size) {
    return size == 0 ? place : blocks_.end();
  }
  list(place, false);
  Block rest = place->second;
  rest.size -= size;
  place->second.size = size;
  const Place second = blocks_.emplace(place->first + size, rest).first;
  list(place, true);
  list(second, true);
  return second;
}

// Unless it is taken, it joins the neighbours that are in the same state.
Blocks::Place Blocks::become(Place place, State state) {
  list(place, false);
  const auto [size, was, pool, expands] = place->second;
  allocated_ += size * (int{state == kTaken} - int{was == kTaken});
  reserved_ += size * (int{was == kUnmapped} - int{state == kUnmapped});
  place->second.state = state;
  const auto joins = [&](Place other) {
    return state != kTaken && other != blocks_.end() && other->second.state == state;
  };
  if (const Place earlier = before(place); joins(earlier)) {
    list(earlier, false);
    earlier->second.size += place->second.size;
    blocks_.erase(std::exchange(place, earlier));
  }
  if (const Place later = after(place); joins(later)) {
    list(later, false);
    place->second.size += later->second.size;
    blocks_.erase(later);
  }
  list(place, true);
  return place;
}

Blocks::Place Blocks::new_segment(Pool& pool, int64_t size, State state) {
  const Block block{size, state, &pool, state == kUnmapped};
  const Place place = blocks_.emplace(next_segment_, block).first;
  next_segment_ += up_to(kMiddleSegment, size + 1);
  reserved_ += state == kUnmapped ? 0 : size;
  list(place, true);
  return place;
}

// A block that could grow counts as large as it could be, and so is kept for last.
Blocks::Place Blocks::best_fit(Pool& pool, int64_t size) {
  const auto reach = [&](auto entry) {
    const Place later = after(blocks_.find(entry->second));
    const bool can_grow = later != blocks_.end() && later->second.state == kUnmapped;
    return entry->first + (can_grow ? later->second.size : 0);
  };
  auto found = pool.free.lower_bound({size, 0});
  if (found == pool.free.end()) {
    return blocks_.end();
  }
  while (std::next(found) != pool.free.end() && reach(std::next(found)) < reach(found)) {
    ++found;
  }
  const bool is_oversized =
      size < least_unsplit ? found->first >= least_unsplit : found->first >= size + kMiddleSegment;
  return is_oversized ? blocks_.end() : blocks_.find(found->second);
}

// The first stretch of `size` bytes in which nothing is taken.
Blocks::Place Blocks::room_to_map(Pool& pool, int64_t size) {
  for (const Address address : pool.unmapped) {
    Place first = blocks_.find(address);
    if (const Place earlier = before(first);
        earlier != blocks_.end() && earlier->second.state == kFree) {
      first = earlier;
    }
    int64_t room = 0;
    for (Place p = first; p != blocks_.end() && p->second.state != kTaken && room < size;
         p = after(p)) {
      room += p->second.size;
    }
    if (room >= size) {
      return first;
    }
  }
  return new_segment(pool, kExpandableRange, kUnmapped);
}

// Maps pages until the free block at `place` has `size` bytes.
Blocks::Place Blocks::mapped(Place place, int64_t size) {
  while (place->second.state == kUnmapped || place->second.size < size) {
    const bool is_begun = place->second.state == kFree;
    const Place next = is_begun ? after(place) : place;
    const int64_t lacking = size - (is_begun ? place->second.size : 0);
    split(next, std::min(next->second.size, up_to(next->second.pool->page, lacking)));
    place = become(next, kFree);
  }
  return place;
}

int64_t Blocks::growth_for(Request request) {
  Pool& pool = pool_for(request);
  if (best_fit(pool, request.size) != blocks_.end()) {
    return 0;
  }
  if (!is_expandable) {
    return segment_for(request.size);
  }
  int64_t growth = 0;
  int64_t lacking = request.size;
  for (Place place = room_to_map(pool, request.size); lacking > 0; place = after(place)) {
    if (place->second.state == kUnmapped) {
      growth += std::min(place->second.size, up_to(pool.page, lacking));
    }
    lacking -= place->second.size;
  }
  return growth;
}

Blocks::Address Blocks::take(Request request) {
  Pool& pool = pool_for(request);
  Place place = best_fit(pool, request.size);
  if (place == blocks_.end()) {
    place = is_expandable ? mapped(room_to_map(pool, request.size), request.size)
                          : new_segment(pool, segment_for(request.size), kFree);
  }
  const int64_t skew = up_to(kLargeAlignment, place->first) - place->first;
  if (is_expandable && request.size >= kSmallSegment && skew + request.size <= place->second.size) {
    place = split(place, skew);
  }
  const int64_t rest = place->second.size - request.size;
  const bool splits_if_large = rest > kLargestSmall && request.size < least_unsplit;
  if (pool.is_small || is_expandable ? rest >= kLeastBlock : splits_if_large) {
    split(place, request.size);
  }
  return become(place, kTaken)->first;
}

void Blocks::give_back(Address address) { become(blocks_.find(address), kFree); }

void Blocks::release(Place place) {
  list(place, false);
  reserved_ -= place->second.size;
  blocks_.erase(place);
}

// One block that is large enough, or else the largest until they make up for it.
bool Blocks::release_oversized(Request request) {
  auto& free = pool_for(request).free;
  int64_t lacking = std::max(request.size, least_unsplit);
  while (lacking > 0 && !free.empty() && free.rbegin()->first >= least_unsplit) {
    const auto enough = free.lower_bound({std::max(request.size, least_unsplit), 0});
    const auto [size, address] = enough == free.end() ? *free.rbegin() : *enough;
    release(blocks_.find(address));
    lacking -= size;
  }
  return lacking <= 0;
}

void Blocks::empty_cache() {
  for (const Address address : std::exchange(newly_free_, {})) {
    Place place = blocks_.find(address);
    const int64_t page = place->second.pool->page;
    const Address first = up_to(page, address);
    const Address end = (address + place->second.size) / page * page;
    if (place->second.is_expandable && first < end) {
      place = split(place, first - address);
      split(place, end - first);
      become(place, kUnmapped);
    } else if (!place->second.is_expandable && before(place) == blocks_.end() &&
               after(place) == blocks_.end()) {
      release(place);
    }
  }
}

}  // namespace cann_ops::pretend
