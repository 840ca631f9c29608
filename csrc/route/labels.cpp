#include "route/labels.h"

#include <cstdlib>
#include <cstring>

namespace cann_ops::route {

using cann::Dtype;
using namespace cann::sets;

InlineVector<Label, 8> labels_for(Dtype dtype, int64_t width, const cann::Chip& chip) {
  // Integers come before float16, since only hardware can show that it keeps the bits of a NaN.
  static constexpr Label kCarriers[] = {{Dtype::kInt64, 8}, {Dtype::kInt32, 4},
                                        {Dtype::kInt16, 2}, {Dtype::kFloat16, 2},
                                        {Dtype::kUInt8, 1}, {Dtype::kInt8, 1}};
  // A rarer dtype may pass phase 1 and still lack a kernel, so it is the last resort.
  const bool is_common =
      (kBasic + kI16).has(dtype) || (kBf16.has(dtype) && chip.tier != cann::Tier::kBeforeA2);
  InlineVector<Label, 8> labels;
  if (is_common) {
    labels.push_back({dtype, width, "the AI Core kernel takes this dtype"});
  }
  for (const Label& carrier : kCarriers) {
    if (carrier.width == width && carrier.dtype != dtype) {
      labels.push_back({carrier.dtype, width,
                        "described as a dtype of the same width that the AI Core kernel takes"});
    }
  }
  for (const Label& carrier : kCarriers) {
    if (carrier.width != width) {
      labels.push_back(
          {carrier.dtype, carrier.width,
           carrier.width > width
               ? "the untouched innermost bytes are described as wider elements, which the AI "
                 "Core kernel takes"
               : "each element is described as narrower ones, which the AI Core kernel takes"});
    }
  }
  if (!is_common && dtype != Dtype::kOther) {
    labels.push_back({dtype, width, "any other description would need a ninth axis"});
  }
  return labels;
}

std::optional<uint64_t> scalar_bits(const Fill& fill, const Label& label) {
  if (fill == Fill{}) {
    return 0;
  }
  if (label.width > 8 || !std::equal(fill.begin() + label.width, fill.end(), fill.begin())) {
    return std::nullopt;
  }
  uint64_t bits = 0;
  std::memcpy(&bits, fill.data(), label.width);
  // CANN converts a scalar on the host, which changes a NaN. Normal numbers are safe.
  const uint64_t exponent = bits >> 10 & 31;
  const bool is_normal_float16 = kF16.has(label.dtype) && exponent != 0 && exponent != 31;
  if (is_normal_float16 || (kI8 + kU8 + kI16 + kI32 + kI64).has(label.dtype)) {
    return bits;
  }
  return std::nullopt;
}

bool describe_move(const Move& move, const Label& label, cann::Call& call) {
  const int64_t width = label.width;
  Axes axes = move.axes;
  const int64_t run = axes.pop_back().length;
  int64_t lowest = move.source_offset;
  int64_t alignment = run | move.target_offset;
  for (const Axis& axis : axes) {
    lowest += std::min<int64_t>(axis.source_stride * (axis.length - 1), 0);
    alignment |= std::abs(axis.source_stride) | axis.target_stride;
  }
  if (run > width || axes.empty()) {
    axes.push_back({run / width, width, width});
  }
  if ((alignment | lowest) % width != 0 || axes.size() > kMaxRank) {
    return false;
  }
  View& source = call.source.view;
  View& target = call.target.view;
  source.offset = lowest / width;
  target.offset = move.target_offset / width;
  for (const Axis& axis : axes) {
    if (axis.source_stride < 0) {
      call.axes.push_back(static_cast<int64_t>(source.sizes.size()));
    }
    source.sizes.push_back(axis.length);
    source.strides.push_back(std::abs(axis.source_stride) / width);
    target.strides.push_back(axis.target_stride / width);
  }
  target.sizes = source.sizes;
  return true;
}

}  // namespace cann_ops::route
