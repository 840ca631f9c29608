#include "cpu/pieces.h"

#include <cstdlib>
#include <cstring>

#include "cpu/parallel.h"
#include "cpu/threads.h"

namespace cann_ops::cpu {
namespace {

// A block's source and target fit in a second-level cache together.
constexpr int64_t kBlockBytes = 128 * int64_t{1024};

// An axis, cut into chunks.
struct Cut {
  size_t dim;
  int64_t size;
  int64_t chunk;

  int64_t count() const { return (size + chunk - 1) / chunk; }
};
using Cuts = InlineVector<Cut, kMaxRank>;

// Into equal chunks of at most `most`, as many for each thread.
Cut cut_evenly(size_t dim, int64_t size, int64_t most, int64_t threads) {
  return {dim, size, count_steps(size, count_steps(size, most * threads) * threads)};
}

int64_t block_count(const Cuts& cuts) {
  int64_t count = 1;
  for (const Cut& cut : cuts) {
    count *= cut.count();
  }
  return count;
}

// Calls visit(dim, start, length) for each cut of one block.
template <class Visit>
void locate(const Cuts& cuts, int64_t block, Visit visit) {
  for (size_t i = cuts.size(); i-- > 0; block /= cuts[i].count()) {
    const int64_t start = block % cuts[i].count() * cuts[i].chunk;
    visit(cuts[i].dim, start, std::min(cuts[i].chunk, cuts[i].size - start));
  }
}

// Cuts the axes on which all pieces agree, outermost first, while the stretches stay long.
Cuts cuts_for(const std::vector<Piece>& pieces, int64_t width, int64_t bytes) {
  constexpr int64_t kShortestStretch = 4096;
  constexpr int64_t kLeastPerPiece = 16 * int64_t{1024};
  const int64_t threads = thread_count();
  // Each thread gets a block. If it got whole pieces, two threads might write to one cache line.
  const int64_t block = std::min(std::max<int64_t>(kBlockBytes, kLeastPerPiece * pieces.size()),
                                 std::max(bytes / threads, kGrainBytes));
  const Shape<int64_t>& sizes = pieces[0].to.sizes;
  // The shortest stride of each axis in any source or the target. Zero rules the axis out.
  Shape<int64_t> pitches = pieces[0].to.strides;
  for (const Piece& piece : pieces) {
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      const int64_t stride = std::abs(piece.from.strides[dim]);
      pitches[dim] = piece.to.sizes[dim] != sizes[dim]
                         ? 0
                         : std::min(pitches[dim], stride == 0 ? INT64_MAX : stride);
    }
  }
  Cuts cuts;
  while (bytes >= 2 * block) {
    const size_t dim = std::max_element(pitches.begin(), pitches.end()) - pitches.begin();
    const int64_t pitch = std::exchange(pitches[dim], 0) * width;
    if (pitch == 0) {
      break;
    }
    const int64_t slab = bytes / sizes[dim];
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no piece is empty
    const int64_t most = std::max(count_steps(block, slab), count_steps(kShortestStretch, pitch));
    if (most < sizes[dim]) {
      cuts.push_back(cut_evenly(dim, sizes[dim], most, cuts.empty() ? threads : 1));
      bytes = slab * cuts.back().chunk;
    }
  }
  return cuts;
}

// Where two threads' stretches meet, their prefetchers take lines from one another.
bool shares_out_well(const Cuts& cuts, const View& target, int64_t width) {
  const int64_t threads = thread_count();
  const int64_t blocks = block_count(cuts);
  return threads == 1 ||
         ((blocks % threads == 0 || blocks >= 6 * threads) &&
          count_steps(cuts[0].size, threads) * target.strides[cuts[0].dim] * width >=
              kGrainBytes / 4);
}

}  // namespace

void move_pieces(const std::vector<Piece>& pieces, void* target, int64_t width) {
  int64_t bytes = 0;
  int64_t largest = 0;
  for (const Piece& piece : pieces) {
    bytes += product(piece.to.sizes) * width;
    largest = std::max(largest, product(piece.to.sizes) * width);
  }
  const Cuts cuts = cuts_for(pieces, width, bytes);
  if (!shares_out_well(cuts, pieces[0].to, width)) {
    // Small pieces go to the threads whole, unless one outweighs a thread's share, or two threads
    // would write to the same cache lines.
    constexpr int64_t kFarApart = 512;
    const int64_t count = static_cast<int64_t>(pieces.size());
    const int64_t apart = pieces[count / thread_count()].to.offset - pieces[0].to.offset;
    const bool go_whole = largest < std::min(2 * kBlockBytes, bytes / thread_count() * 5 / 4) &&
                          std::abs(apart) * width >= kFarApart;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no piece is empty
    const int64_t grain = go_whole ? kGrainBytes * count / bytes : count;
    share_out(count, grain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        parallel_move(pieces[i].source, target, move_between(pieces[i].from, pieces[i].to, width));
      }
    });
    return;
  }
  share_out(block_count(cuts), 1, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      for (Piece part : pieces) {
        locate(cuts, block, [&](size_t dim, int64_t start, int64_t length) {
          part.from.offset += start * part.from.strides[dim];
          part.to.offset += start * part.to.strides[dim];
          part.from.sizes[dim] = part.to.sizes[dim] = length;
        });
        move_here(part.source, target, move_between(part.from, part.to, width));
      }
    }
  });
}

void move_into_zeros(const void* source, const View& values, void* target,
                     const Window<int64_t>& window, int64_t width) {
  // Each block is one stretch of the target, which is still in cache when its values arrive.
  const View whole = contiguous_view(sizes(window));
  Cuts cuts;
  for (size_t dim = 0;
       dim < window.size() && window[dim].size * whole.strides[dim] * width > kBlockBytes; ++dim) {
    const int64_t most = std::max<int64_t>(kBlockBytes / (whole.strides[dim] * width), 1);
    cuts.push_back(cut_evenly(dim, window[dim].size, most, cuts.empty() ? thread_count() : 1));
  }
  share_out(block_count(cuts), 1, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      View stretch = whole;
      View from = values;
      Window<int64_t> part = window;
      locate(cuts, block, [&](size_t dim, int64_t start, int64_t length) {
        Range<int64_t>& range = part[dim];
        const auto taken_before = [&](int64_t index) {
          return std::min(count_steps(std::max<int64_t>(index - range.start, 0), range.step),
                          range.length);
        };
        const int64_t skipped = taken_before(start);
        from.sizes[dim] = range.length = taken_before(start + length) - skipped;
        from.offset += skipped * from.strides[dim];
        range.start += skipped * range.step;
        stretch.offset += start * whole.strides[dim];
        stretch.sizes[dim] = length;
      });
      if (stretch.sizes != from.sizes) {
        std::memset(static_cast<char*>(target) + stretch.offset * width, 0,
                    product(stretch.sizes) * width);
      }
      if (!is_empty(part)) {
        move_here(source, target, move_between(from, through(part, whole), width));
      }
    }
  });
}

}  // namespace cann_ops::cpu
