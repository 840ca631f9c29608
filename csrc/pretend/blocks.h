// Counts memory as torch_npu's caching allocator does. The addresses are only numbers.
#pragma once

#include <cstdint>
#include <map>
#include <set>

namespace cann_ops::pretend {

class Blocks {
 public:
  using Address = int64_t;

  struct Request {
    int64_t size;  // as `rounded` gives it
    int64_t stream;
  };

  bool is_expandable = false;
  int64_t least_unsplit = INT64_MAX;  // max_split_size_mb

  static int64_t rounded(int64_t bytes);
  static int64_t segment_for(int64_t size);

  int64_t allocated() const { return allocated_; }
  int64_t reserved() const { return reserved_; }
  int64_t size_at(Address address) const { return blocks_.at(address).size; }

  // How much more `take` would reserve.
  int64_t growth_for(Request request);
  Address take(Request request);
  void give_back(Address address);
  bool release_oversized(Request request);
  void empty_cache();

 private:
  enum State : uint8_t { kTaken, kFree, kUnmapped };

  struct Pool {
    std::set<std::pair<int64_t, Address>> free;  // by size
    std::set<Address> unmapped;
    int64_t page = 0;
    bool is_small = false;
  };

  // Blocks of one segment lie side by side, and there is a gap between segments.
  struct Block {
    int64_t size;
    State state;
    Pool* pool;
    bool is_expandable;
  };
  using Place = std::map<Address, Block>::iterator;

  Pool& pool_for(Request request);
  Place best_fit(Pool& pool, int64_t size);
  Place room_to_map(Pool& pool, int64_t size);
  Place mapped(Place place, int64_t size);
  Place new_segment(Pool& pool, int64_t size, State state);
  Place before(Place place);
  Place after(Place place);
  Place split(Place place, int64_t size);
  Place become(Place place, State state);
  void release(Place place);
  void list(Place place, bool is_listed);

  std::map<Address, Block> blocks_;
  std::map<std::pair<int64_t, bool>, Pool> pools_;
  std::set<Address> newly_free_;  // since the cache was emptied, as a run that overflows does often
  Address next_segment_ = 0;
  int64_t allocated_ = 0;
  int64_t reserved_ = 0;
};

}  // namespace cann_ops::pretend
