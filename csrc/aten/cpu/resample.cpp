// On the CPU: the ops on images that are one move, once their axes are split.
#include <cmath>

#include "aten/cpu/thresholds.h"
#include "aten/operands.h"
#include "aten/routed.h"
#include "device/cpu.h"

namespace cann_ops::aten {
namespace {

// A move that is written down one axis at a time.
struct Split {
  View from;
  View to;

  void add(int64_t length, int64_t source_stride, int64_t target_stride) {
    from.sizes.push_back(length);
    to.sizes.push_back(length);
    from.strides.push_back(source_stride);
    to.strides.push_back(target_stride);
  }
  // The axes that both tensors begin with.
  Split(const at::Tensor& source, const at::Tensor& target, int64_t leading)
      : from{source.storage_offset(), {}, {}} {
    for (int64_t dim = 0; dim < leading; ++dim) {
      add(source.size(dim), source.stride(dim), target.stride(dim));
    }
  }
};

// Undefined for a call that is torch's.
at::Tensor result_for(const at::Tensor& self, const Shape<int64_t>& sizes,
                      at::MemoryFormat format) {
  const bool is_ours = fits_in_memory(sizes, self.element_size()) &&
                       !is_small(product(sizes) * self.element_size()) &&
                       !may_hold_odd_bools(self, product(sizes));
  return is_ours ? Cpu::empty(sizes, self.scalar_type(), format) : at::Tensor();
}

// A dtype that torch's kernels lack would otherwise work for large tensors only.
bool has_images(const at::Tensor& self, int64_t least_rank, int64_t most_rank) {
  const at::ScalarType dtype = self.scalar_type();
  const bool torch_takes_it = at::isIntegralType(dtype, true) ? !at::isBarebonesUnsignedType(dtype)
                              : self.is_complex() ? dtype != at::kComplexHalf
                                                  : self.is_floating_point() && self.itemsize() > 1;
  return torch_takes_it && is_ordinary(self) && self.numel() > 0 && self.dim() >= least_rank &&
         self.dim() <= most_rank;
}

// Between `deep`, whose channels hold blocks of pixels, and `wide`, whose rows and columns do.
Split blocks_of(const at::Tensor& deep, const at::Tensor& wide, int64_t side) {
  Split split(deep, wide, deep.dim() - 3);
  split.to.offset = wide.storage_offset();
  split.add(wide.size(-3), deep.stride(-3) * side * side, wide.stride(-3));
  split.add(deep.size(-2), deep.stride(-2), wide.stride(-2) * side);
  split.add(side, deep.stride(-3) * side, wide.stride(-2));
  split.add(deep.size(-1), deep.stride(-1), wide.stride(-1) * side);
  split.add(side, deep.stride(-3), wide.stride(-1));
  return split;
}

at::Tensor shuffled(const at::Tensor& self, int64_t side, bool widens) {
  constexpr int64_t kLongestSide = 1 << 15;
  if (!has_images(self, 3, kMaxRank - 2) || side <= 1 || side > kLongestSide ||
      self.suggest_memory_format() == at::MemoryFormat::ChannelsLast3d ||
      (widens ? self.size(-3) % (side * side) : self.size(-2) % side + self.size(-1) % side) != 0) {
    return {};
  }
  const at::MemoryFormat format = self.suggest_memory_format();
  // torch has vector code for this, which for bytes pays only with many channels.
  const bool has_vectors = self.itemsize() >= 4 || (self.dtype() == at::kByte &&
                                                    self.size(-3) > kFewChannels * side * side);
  if (((widens && has_vectors) || self.itemsize() > 8) &&
      format == at::MemoryFormat::ChannelsLast &&
      !is_ours_anyway(bytes_of(self), self.scalar_type())) {
    return {};
  }
  auto sizes = Shape<int64_t>::of(self.sizes());
  int64_t* const image = sizes.end() - 3;
  image[0] = widens ? image[0] / (side * side) : image[0] * side * side;
  for (const int axis : {1, 2}) {
    image[axis] = widens ? image[axis] * side : image[axis] / side;
  }
  at::Tensor result = result_for(self, sizes, format);
  if (result.defined()) {
    CANN_OPS_SHOW_IN_PROFILE();
    const Split split = widens ? blocks_of(self, result, side) : blocks_of(result, self, side);
    // torch shares out a contiguous shuffle of any size.
    Cpu::move(self, widens ? split.from : split.to, result, widens ? split.to : split.from,
              format == at::MemoryFormat::Contiguous ? 0 : cpu::kSerialElements);
  }
  return result;
}

// torch finds a source index by multiplying floats, which for some factors falls one short.
bool repeats_evenly(int64_t size, int64_t wanted, std::optional<double> scale) {
  constexpr int64_t kExactInFloats = 1 << 20;
  const int64_t factor = wanted / size;
  if (factor < 1 || wanted % size != 0 || wanted > kExactInFloats ||
      scale.value_or(factor) != static_cast<double>(factor)) {
    return false;
  }
  const float step = 1.0F / static_cast<float>(factor);
  bool is_even = true;
  for (int64_t index = 0; index < size && (factor & (factor - 1)) != 0; ++index) {
    is_even &= static_cast<float>(index * factor) * step >= static_cast<float>(index);
  }
  return is_even;
}

}  // namespace

at::Tensor pixel_shuffle_on_cpu(const at::Tensor& self, int64_t side) {
  return shuffled(self, side, true);
}

at::Tensor pixel_unshuffle_on_cpu(const at::Tensor& self, int64_t side) {
  return shuffled(self, side, false);
}

at::Tensor upsampled_on_cpu(const at::Tensor& self, c10::SymIntArrayRef symbolic,
                            c10::ArrayRef<std::optional<double>> scales) {
  const auto wanted = c10::asIntArrayRefSlowOpt(symbolic);
  const auto rank = static_cast<int64_t>(scales.size() + 2);
  const bool torch_takes_it = self.dtype() == at::kByte || self.is_floating_point();
  if (!torch_takes_it || !has_images(self, rank, rank) || !wanted ||
      wanted->size() != scales.size()) {
    return {};
  }
  auto sizes = Shape<int64_t>::of(self.sizes());
  for (size_t axis = 0; axis < scales.size(); ++axis) {
    if (!repeats_evenly(sizes[axis + 2], (*wanted)[axis], scales[axis])) {
      return {};
    }
    sizes[axis + 2] = (*wanted)[axis];
  }
  if (as_array(sizes) == self.sizes() && !is_forced()) {  // torch makes a plain copy
    return {};
  }
  at::Tensor result = result_for(self, sizes, self.suggest_memory_format());
  if (!result.defined() || may_hold_short_nans(self, result.numel())) {
    return {};
  }
  Split split(self, result, 2);
  for (int64_t dim = 2; dim < rank; ++dim) {
    const int64_t factor = sizes[dim] / self.size(dim);
    split.add(self.size(dim), self.stride(dim), result.stride(dim) * factor);
    split.add(factor, 0, result.stride(dim));
  }
  CANN_OPS_SHOW_IN_PROFILE();
  Cpu::move(self, split.from, result, split.to);
  return result;
}

at::Tensor im2col_on_cpu(const at::Tensor& self, at::IntArrayRef kernel, at::IntArrayRef dilation,
                         at::IntArrayRef padding, at::IntArrayRef stride) {
  const auto is_pair = [](at::IntArrayRef pair, int64_t least) {
    constexpr int64_t kLongest = 1 << 15;
    return pair.size() == 2 && std::min(pair[0], pair[1]) >= least &&
           std::max(pair[0], pair[1]) <= kLongest;
  };
  const bool torch_takes_it = !at::isIntegralType(self.scalar_type(), false);
  if (!torch_takes_it || !has_images(self, 3, 4) || !is_pair(kernel, 1) || !is_pair(dilation, 1) ||
      !is_pair(padding, 0) || !is_pair(stride, 1)) {
    return {};
  }
  const int64_t channels = self.dim() - 3;
  Window<int64_t> padded = whole_window(self.sizes());
  auto parts = Shape<int64_t>::of(self.sizes().slice(0, channels + 1));
  parts.append(kernel);
  for (const int axis : {0, 1}) {
    Range<int64_t>& range = padded[channels + 1 + axis];
    range.start = padding[axis];
    range.size += 2 * padding[axis];
    const int64_t room = range.size - dilation[axis] * (kernel[axis] - 1);
    parts.push_back(count_steps(std::max<int64_t>(room, 0), stride[axis]));
  }
  if (std::count(parts.begin(), parts.end(), 0) > 0 ||
      !fits_in_memory(parts, self.element_size())) {
    return {};
  }
  auto sizes = Shape<int64_t>::of(self.sizes().slice(0, channels));
  sizes.push_back(self.size(channels) * kernel[0] * kernel[1]);
  sizes.push_back(parts[channels + 3] * parts[channels + 4]);
  // Sparse windows would not repay a padded copy.
  const bool pads = padding[0] + padding[1] > 0;
  if (pads && product(cann_ops::sizes(padded)) > (is_forced() ? 64 : 1) * product(sizes)) {
    return {};
  }
  at::Tensor result = result_for(self, sizes, at::MemoryFormat::Contiguous);
  if (!result.defined()) {
    return {};
  }
  CANN_OPS_SHOW_IN_PROFILE();
  const at::Tensor source = pads ? Cpu::write("aten::im2col", self, padded) : self;
  View from{source.storage_offset(), parts,
            Shape<int64_t>::of(source.strides().slice(0, channels + 1))};
  for (const at::IntArrayRef steps : {dilation, stride}) {
    from.strides.append(Shape<int64_t>{source.stride(-2) * steps[0], source.stride(-1) * steps[1]});
  }
  Cpu::move(source, from, result, contiguous_view(parts));
  return result;
}

}  // namespace cann_ops::aten
