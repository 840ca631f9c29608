// Plans random routes for every chip, runs their calls on host buffers of exactly the planned
// sizes, and compares the bytes. Below rank 8, every route must be on the AI Core.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <map>
#include <random>
#include <string>

#include "route/route.h"

namespace {

using namespace cann_ops;
using cann::Api;
using cann::Chip;
using cann::Dtype;
using Bytes = std::vector<uint8_t>;

std::mt19937 generator(0);  // NOLINT(bugprone-throwing-static-initialization)

int64_t between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(generator() % (high - low + 1));
}

template <class T>
T one_of(std::initializer_list<T> values) {
  return values.begin()[between(0, static_cast<int64_t>(values.size()) - 1)];
}

void require(bool condition, const std::string& what) {
  if (!condition) {
    throw std::runtime_error(what);
  }
}

// Visits the places of two views of one shape.
template <class Visit>
void walk(const View& a, const View& b, const Visit& visit) {
  for (int64_t number = 0; number < product(a.sizes); ++number) {
    int64_t in_a = a.offset;
    int64_t in_b = b.offset;
    for (int64_t dim = a.sizes.size(), rest = number; dim-- > 0; rest /= a.sizes[dim]) {
      in_a += rest % a.sizes[dim] * a.strides[dim];
      in_b += rest % a.sizes[dim] * b.strides[dim];
    }
    visit(in_a, in_b);
  }
}

void copy(const Bytes& source, const View& from, Bytes& target, const View& to, int64_t width) {
  walk(from, to, [&](int64_t read, int64_t written) {
    std::memcpy(&target[written * width], &source[read * width], width);
  });
}

void fill(Bytes& target, const View& to, const void* element, int64_t width) {
  walk(to, to,
       [&](int64_t at, int64_t /*same*/) { std::memcpy(&target[at * width], element, width); });
}

uint16_t as_float16(uint8_t number) {
  const int exponent = number == 0 ? 0 : std::ilogb(number);
  return number == 0 ? 0
                     : (exponent + 14) * 1024 + static_cast<int>(std::ldexp(number, 10 - exponent));
}

void cast(const cann::Call& call, const Bytes& source, Bytes& target) {
  walk(call.source.view, call.target.view, [&](int64_t read, int64_t written) {
    uint16_t half = 0;
    if (call.source.dtype == Dtype::kUInt8) {
      half = as_float16(source[read]);
      std::memcpy(&target[2 * written], &half, 2);
    } else {
      std::memcpy(&half, &source[2 * read], 2);
      target[written] = static_cast<uint8_t>(std::ldexp(1024 + half % 1024, half / 1024 - 25));
    }
  });
}

void launch(const cann::Call& call, const Bytes& source, Bytes& target) {
  const int64_t width = width_of(call.target.dtype);
  const uint64_t element[2] = {call.fill, 0};
  View from = call.source.view;
  View to = call.target.view;
  if (call.source.dtype != call.target.dtype) {
    return cast(call, source, target);
  }
  if (call.api != Api::kCopy && call.api != Api::kFlip && call.api != Api::kSliceV2) {
    fill(target, to, element, width);
    if (call.api != Api::kPad) {
      return;
    }
    for (size_t i = 0; i < call.numbers.size(); i += 2) {
      to.offset += call.numbers[i] * to.strides[to.sizes.size() - 1 - i / 2];
    }
  }
  Window<int64_t> window = whole_window(from.sizes);
  for (size_t i = 0; i < call.axes.size(); ++i) {
    Range<int64_t>& range = window[call.axes[i]];
    range = call.api == Api::kFlip
                ? reversed_range(range.size)
                : slice_range(range.size, call.starts[i], call.ends[i], call.steps[i]);
  }
  copy(source, through(window, from), target, to, width);
}

// Gives the bytes of scratch that the route wrote.
int64_t run(const route::Route& route, const Bytes& input, Bytes& output) {
  std::map<int, Bytes> buffers{{route::kInput, input}, {route::kOutput, output}};
  int64_t scratch = 0;
  for (const route::Step& step : route.steps) {
    buffers.try_emplace(step.to.id, step.to.bytes, 0xA5);
    launch(step.call, buffers.at(step.from.id), buffers.at(step.to.id));
    scratch += step.to.id > route::kOutput && step.from.id != step.to.id ? step.to.bytes : 0;
  }
  require(buffers.at(route::kInput) == input, "the input was changed");
  output = buffers.at(route::kOutput);
  return scratch;
}

Shape<int64_t> random_sizes() {
  Shape<int64_t> sizes;
  for (int64_t rank = between(0, kMaxRank); rank > 0; --rank) {
    const auto size = one_of<int64_t>({1, 2, 2, 3, 3, 4, 5, 6, 8, 9, 33, 40});
    sizes.push_back(product(sizes) * size <= 3000 ? size : 1);
  }
  std::shuffle(sizes.begin(), sizes.end(), generator);
  return sizes;
}

Window<int64_t> random_window(const Shape<int64_t>& sizes, bool backwards) {
  Window<int64_t> window;
  for (const int64_t size : sizes) {
    const auto step = one_of<int64_t>({1, 1, 1, 2, 2, 3, 5}) * (backwards ? one_of({1, -1}) : 1);
    const int64_t low = between(0, 1) * between(0, size - 1);
    const int64_t high = size - between(0, 1) * between(0, size - low - 1);
    window.push_back(step > 0 ? slice_range(size, low, high, step)
                              : slice_range(size, high - 1, low - 1 - size, step));
  }
  return window;
}

// Permuted, spaced and offset; a source may be expanded too.
route::Operand random_operand(Dtype dtype, const Shape<int64_t>& sizes, int id) {
  View view = contiguous_view(sizes);
  if (between(0, 1) == 0) {
    Shape<int64_t> order;
    while (order.size() < sizes.size()) {
      order.push_back(static_cast<int64_t>(order.size()));
    }
    std::shuffle(order.begin() + between(0, 1) * order.size(), order.end(), generator);
    for (int64_t pitch = 1; !order.empty();) {
      const int64_t dim = order.pop_back();
      view.strides[dim] = pitch * one_of({1, 1, 1, 2, id == route::kInput ? 0 : 1});
      pitch = std::max(pitch, view.strides[dim] * sizes[dim]);
    }
  }
  view.offset = between(0, 1) * between(0, 3);
  return {dtype, width_of(dtype), view, {id, (reach_of(view).highest + 1) * width_of(dtype)}};
}

Bytes random_bytes(int64_t count) {
  Bytes bytes(count);
  std::generate(bytes.begin(), bytes.end(), [] { return static_cast<uint8_t>(generator()); });
  return bytes;
}

route::Fill random_fill(int64_t width) {
  const Bytes element = between(0, 1) == 0 ? random_bytes(width) : Bytes(width, one_of({0, 0xFF}));
  route::Fill fill{};
  for (size_t byte = 0; byte < fill.size(); ++byte) {
    fill[byte] = element[byte % width];
  }
  return fill;
}

enum class Kind { kRead, kGradient, kPad, kCopy, kFill };

void check(Kind kind, const Chip& chip, Dtype dtype) {
  const int64_t width = width_of(dtype);
  const Shape<int64_t> shape = random_sizes();
  const Window<int64_t> window = random_window(shape, chip.has(Api::kFlip) && kind != Kind::kPad);
  const bool writes = kind == Kind::kGradient || kind == Kind::kPad;
  const route::Operand input =
      random_operand(dtype, writes ? lengths(window) : shape, route::kInput);
  const route::Operand output =
      kind >= Kind::kCopy ? random_operand(dtype, shape, route::kOutput)
                          : route::contiguous_operand(
                                dtype, width, writes ? shape : lengths(window), route::kOutput);
  const route::Fill value = kind == Kind::kGradient ? route::Fill{} : random_fill(width);
  const Bytes source = random_bytes(input.buffer.bytes);
  Bytes result = random_bytes(output.buffer.bytes);
  Bytes expected = result;
  route::Route route;
  if (kind == Kind::kRead) {
    route = route::plan_read(window, input, chip);
    copy(source, through(window, input.view), expected, output.view, width);
  } else if (kind == Kind::kCopy) {
    route = route::plan_copy(input, output, chip);
    copy(source, input.view, expected, output.view, width);
  } else {
    route = writes ? route::plan_write(window, input, value, chip)
                   : route::plan_fill(output, value, chip);
    fill(expected, output.view, value.data(), width);
    if (writes) {
      copy(source, input.view, expected, through(window, output.view), width);
    }
  }
  // The 310B can only zero, and some targets have strides that the AI Core cannot write.
  const bool is_promised =
      shape.size() < kMaxRank && kind < (!chip.has(Api::kFlip) ? Kind::kPad : Kind::kCopy);
  require(!is_promised || route.on_ai_core(),
          std::string(route.verdict.subject) + " " + route.verdict.reason.text);
  if (route.verdict.engine != cann::Engine::kRefused) {
    const int64_t scratch = run(route, source, result);
    require(result == expected, "wrong bytes");
    const int64_t allowed = !chip.has(Api::kFlip) ? 40 : 12;
    require(scratch <= allowed * product(output.view.sizes) * width + 16, "too much scratch");
  }
}

}  // namespace

int main() {
  constexpr int kTrials = 30'000;
  for (int trial = 0; trial < kTrials; ++trial) {
    const auto kind = static_cast<Kind>(trial % 5);
    const Chip& chip =
        cann::identify_chip(cann::full_name(one_of({"910", "310P", "310B", "A2", "950"})));
    const auto dtype =
        one_of({Dtype::kUInt8, Dtype::kBool, Dtype::kFloat8E4M3, Dtype::kInt16, Dtype::kUInt16,
                Dtype::kBFloat16, Dtype::kFloat16, Dtype::kFloat32, Dtype::kComplex32,
                Dtype::kInt64, Dtype::kFloat64, Dtype::kComplex128});
    try {
      check(kind, chip, dtype);
    } catch (const std::exception& error) {
      std::printf("trial %d, %s on the %s: %s\n", trial, name(dtype), chip.family, error.what());
      return 1;
    }
  }
  std::printf("%d routes matched\n", kTrials);
}
