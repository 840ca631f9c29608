// Runs the CPU kernels over all small lengths, widths and steps, between guard pages, and compares
// them with a loop over single elements. Built once for each instruction set.
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#include "cpu/kernels/entry.h"
#include "cpu/kernels/simd.h"

namespace {

using cann_ops::Axes;
using cann_ops::Axis;
#if !defined(__AVX512VBMI__)
using cann_ops::cpu::CANN_OPS_ISA::kernels;
#endif

constexpr int64_t kRoom = int64_t{4} << 20;
constexpr char kUntouched = 0x55;

// kRoom bytes with pages on both sides that fault.
char* guarded() {
  auto* pages =
      static_cast<char*>(mmap(nullptr, 3 * kRoom, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + kRoom, kRoom, PROT_READ | PROT_WRITE);
  return pages + kRoom;
}

struct Extent {
  int64_t first = 0;  // from the lowest byte to the first one copied
  int64_t bytes = 1;
};

Extent extent(const Axes& axes, int64_t Axis::* stride) {
  Extent found;
  for (const Axis& axis : axes) {
    const int64_t reach = axis.*stride * (axis.length - 1);
    found.first -= std::min<int64_t>(reach, 0);
    found.bytes += std::abs(reach);
  }
  return found;
}

using Indices = std::vector<int64_t>;

void reference(const char* source, char* target, const Axis* axis, const Axis* last,
               const Indices& indices) {
  for (int64_t i = 0; i < axis->length; ++i) {
    if (axis == last) {
      target[i] = source[i];
    } else {
      const int64_t from = axis + 1 == last && !indices.empty() ? indices[i] : i;
      reference(source + from * axis->source_stride, target + i * axis->target_stride, axis + 1,
                last, indices);
    }
  }
}

class Checker {
 public:
  Checker() {
    std::mt19937_64 bits(0);
    for (int64_t i = 0; i < kRoom; i += 8) {
      const uint64_t word = bits();
      std::memcpy(source_ + i, &word, sizeof(word));
    }
  }

  // `outer` holds lengths and source strides. `spread` spaces the target out, as a gradient does.
  // With `indices`, which include 0, the last of `outer` is picked from.
  void check(std::vector<Axis> outer, int64_t run, int64_t spread = 1,
             const Indices& indices = {}) {
    int64_t pitch = run * spread;
    for (auto axis = outer.rbegin(); axis != outer.rend(); ++axis) {
      axis->target_stride = pitch;
      pitch *= axis->length;
    }
    Axes axes;
    for (const Axis& axis : outer) {
      axes.push_back(axis);
    }
    axes.push_back({run, 1, 1});
    Axes spanned = axes;
    if (!indices.empty()) {
      spanned[outer.size() - 1].length = *std::max_element(indices.begin(), indices.end()) + 1;
    }
    const Extent read = extent(spanned, &Axis::source_stride);
    const Extent written = extent(axes, &Axis::target_stride);
    if (read.bytes > kRoom || written.bytes > kRoom) {
      return;
    }
    for (const bool at_end : {false, true}) {
      const char* source = source_ + (at_end ? kRoom - read.bytes : 0) + read.first;
      char* target = target_ + (at_end ? kRoom - written.bytes : 0);
      std::vector<char> expected(written.bytes, kUntouched);
      std::memset(target, kUntouched, written.bytes);
      reference(source, expected.data() + written.first, axes.begin(), &axes.back(), indices);
#if defined(__AVX512VBMI__)
      if (!indices.empty() ||
          !cann_ops::cpu::avx512::try_spread(source, target + written.first, axes)) {
        return;
      }
#else
      if (indices.empty()) {
        kernels().copy(source, target + written.first, axes);
      } else {
        kernels().pick(source, target + written.first, axes, indices.data());
      }
#endif
      if (std::memcmp(target, expected.data(), written.bytes) != 0) {
        fail(axes);
      }
    }
    ++checked_;
  }

  int64_t checked() const { return checked_; }

 private:
  [[noreturn]] static void fail(const Axes& axes) {
    for (const Axis& axis : axes) {
      std::printf("length %ld, strides %ld and %ld\n", axis.length, axis.source_stride,
                  axis.target_stride);
    }
    std::exit(1);
  }

  char* source_ = guarded();
  char* target_ = guarded();
  int64_t checked_ = 0;
};

// Enough rows that the copy is planned, and not taken for a tiny one.
int64_t rows_of(int64_t row_bytes) { return 520 / row_bytes + 1; }

void check_rows(Checker& checker) {
  for (int64_t run = 1; run <= 130; run += run < 34 ? 1 : 15) {
    for (int64_t step = -9; step <= 9; ++step) {
      for (int64_t length = 1; length <= 2 + 100 / run; ++length) {
        const int64_t rows = rows_of(length * run);
        const int64_t pitch = (std::abs(step) * (length - 1) + 1) * run;
        checker.check({{rows, pitch, 0}, {length, step * run, 0}}, run);
        checker.check({{rows, -pitch - 1, 0}, {length, step * run + 1, 0}}, run);
        checker.check({{2, pitch, 0}, {length, step * run, 0}}, run, step < 0 ? -2 : 3);
        for (const int64_t spread : {2, 3, 5, 16}) {
          if (run * spread <= 32) {
            checker.check({{rows, pitch, 0}, {length, step * run, 0}}, run, spread);
          }
        }
      }
      checker.check({{rows_of(run) + std::abs(step), step * run, 0}}, run);
    }
  }
  for (const int64_t run : {8191, 8192, 20001}) {
    checker.check({{3, run + 5, 0}}, run);
    checker.check({{3, -run, 0}}, run);
  }
}

void check_transposes(Checker& checker) {
  for (const int64_t width : {1, 2, 3, 4, 8, 16}) {
    for (int64_t rows = 2; rows <= 3 + 34 / width; ++rows) {
      for (const int64_t columns : {2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 130, 263}) {
        for (const int64_t across : {width, -width, 2 * width}) {
          const int64_t down = rows * std::abs(across);
          const Axis planes{rows_of(rows * columns * width), down * columns, 0};
          checker.check({planes, {rows, across, 0}, {columns, down, 0}}, width);
          checker.check({{rows, across, 0}, planes, {columns, -down, 0}}, width);
        }
      }
    }
  }
}

void check_random_nests(Checker& checker) {
  std::mt19937 random(0);
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  for (int trial = 0; trial < 6000; ++trial) {
    const int64_t run = int64_t{1} << between(0, 3);
    std::vector<Axis> outer;
    int64_t pitch = run;
    for (int64_t bytes = run; outer.size() < cann_ops::kMaxRank && bytes < 1500;) {
      const int64_t length = between(0, 3) > 0 ? between(1, 5) : between(6, 60);
      const int64_t step = between(0, 1) > 0 ? between(-3, 3) : 2 * between(0, 1) - 1;
      outer.insert(outer.begin(), {length, step * pitch, 0});
      pitch *= std::max<int64_t>(std::abs(step), 1) * length + between(0, 1);
      bytes *= length;
    }
    if (trial % 3 == 0) {
      std::shuffle(outer.begin(), outer.end(), random);
    }
    checker.check(outer, run);
  }
}

void check_stretches(Checker& checker) {
  for (int64_t run = 1; run <= 9; ++run) {
    for (int64_t copies = 2; copies <= 33; ++copies) {
      for (int64_t length = 1; length <= 2 + 40 / run; ++length) {
        const Axis rows{rows_of(length * copies * run), length * run, 0};
        checker.check({rows, {length, run, 0}, {copies, 0, 0}}, run);
      }
    }
  }
}

void check_picks(Checker& checker) {
  std::mt19937 random(0);
  for (const int64_t run : {1, 2, 3, 4, 5, 8, 16, 33, 64, 65, 200, 8192}) {
    for (int trial = 0; trial < (run < 16 ? 600 : 40); ++trial) {
      const auto size = static_cast<int64_t>(1 + random() % (trial % 2 == 0 ? 5 : 40));
      Indices indices(1 + random() % (2 + 20 / run));
      std::generate(indices.begin(), indices.end(), [&] { return random() % size; });
      indices[random() % indices.size()] = 0;
      const Axis indexed{static_cast<int64_t>(indices.size()), run * (1 + trial % 3 / 2), 0};
      const Axis rows{static_cast<int64_t>(1 + random() % 40), size * indexed.source_stride, 0};
      checker.check({rows, indexed}, run, 1, indices);
      checker.check({indexed}, run, 1, indices);
    }
  }
}

#if !defined(__AVX512VBMI__)
// Other tests hold one instruction set's conversions to torch's.
bool vectors_convert_as_single_elements_do() {
  using cann_ops::cpu::Number;
  constexpr int64_t kWidths[] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
  char* const source_end = guarded() + kRoom;
  char* const target_end = guarded() + kRoom;
  std::mt19937 random(0);
  for (int pair = 0; pair < 100; ++pair) {
    const int64_t from = kWidths[pair / 10];
    const int64_t to = kWidths[pair % 10];
    const auto convert =
        kernels().converter(static_cast<Number>(pair / 10), static_cast<Number>(pair % 10));
    for (int64_t count = 1; convert != nullptr && count <= 130; ++count) {
      char* const source = source_end - count * from;
      std::vector<char> expected(count * to);
      bool is_plain = true;
      for (int64_t i = 0; i < count; ++i) {
        bool is_set = false;
        do {  // an even count gets only values whose results are set
          std::generate_n(source + i * from, from, std::ref(random));
          is_set = convert(source + i * from, &expected[i * to], 1);
        } while (!is_set && count % 2 == 0);
        is_plain &= is_set;
      }
      if (convert(source, target_end - count * to, count) != is_plain ||
          (is_plain && !std::equal(expected.begin(), expected.end(), target_end - count * to))) {
        return false;
      }
    }
  }
  return true;
}

bool the_greatest_word_is_found_anywhere() {
  char* const end = guarded() + kRoom;
  for (int64_t count = 1; count <= 130; ++count) {
    for (char* odd = end - 2 * count; odd != end; odd += 2) {
      *odd = 0x7F;
      if (kernels().greatest(end - 2 * count, count, 0xFEFE) != 0x7E) {
        return false;
      }
      *odd = 1;
    }
  }
  return true;
}
#endif

bool a_full_list_raises() {
  cann_ops::InlineVector<int, 2> list{1, 2};
  try {
    list.push_back(3);
  } catch (const std::length_error&) {
    return list.size() == 2;
  }
  return false;
}

}  // namespace

int main() try {
  if (!a_full_list_raises()) {
    return 1;
  }
#if !defined(__AVX512VBMI__)
  if (!vectors_convert_as_single_elements_do() || !the_greatest_word_is_found_anywhere()) {
    std::puts("a conversion or a search failed");
    return 1;
  }
#endif
  Checker checker;
  check_rows(checker);
  check_transposes(checker);
  check_random_nests(checker);
  check_stretches(checker);
  check_picks(checker);
  std::printf("%ld copies matched\n", checker.checked());
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
