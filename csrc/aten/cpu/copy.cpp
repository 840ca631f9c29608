// On the CPU: aten::copy_ between two layouts, with a cast or without.
#include "aten/cpu/thresholds.h"
#include "aten/operands.h"
#include "aten/routed.h"
#include "cpu/cast.h"
#include "cpu/parallel.h"
#include "device/cpu.h"

namespace cann_ops::aten {
namespace {

// torch has a kernel of its own for this copy, which runs on one thread at any size.
bool is_transposition(const at::Tensor& self, const at::Tensor& source) {
  return source.dim() == 2 && source.stride(0) == 1 && source.stride(1) == source.size(0) &&
         self.is_contiguous() && self.sizes() == source.sizes();
}

cpu::Converter converter_for(at::ScalarType from, at::ScalarType to) {
  // In the order of cpu::Number.
  constexpr std::array kNumbers{at::kBool, at::kByte, at::kChar,     at::kShort, at::kInt,
                                at::kLong, at::kHalf, at::kBFloat16, at::kFloat, at::kDouble};
  const auto place_of = [&](at::ScalarType dtype) {
    return static_cast<size_t>(std::find(kNumbers.begin(), kNumbers.end(), dtype) -
                               kNumbers.begin());
  };
  return std::max(place_of(from), place_of(to)) < kNumbers.size()
             ? cpu::converter(static_cast<cpu::Number>(place_of(from)),
                              static_cast<cpu::Number>(place_of(to)))
             : nullptr;
}

bool cast(const at::Tensor& self, const at::Tensor& source, const View& from) {
  const cpu::Cast cast{converter_for(source.scalar_type(), self.scalar_type()),
                       source.element_size(), self.element_size(),
                       move_between(from, view_of(self), 1)};
  if (cast.convert == nullptr || !cpu::has_stretches(cast)) {
    return false;
  }
  CANN_OPS_SHOW_IN_PROFILE();
  void* const written = self.storage().mutable_data();  // first, as in Cpu::move
  const cpu::OneThread as_in_torch(self.numel() <= cpu::kSerialElements);
  return cpu::cast_in_tiles(source.storage().data(), written, cast);
}

bool move(const at::Tensor& self, const at::Tensor& source, const View& from) {
  if (may_hold_odd_bools(source, self.numel())) {
    return false;
  }
  CANN_OPS_SHOW_IN_PROFILE();
  Cpu::move(source, from, self, view_of(self),
            is_transposition(self, source) ? INT64_MAX : cpu::kSerialElements);
  return true;
}

// How many elements lie side by side in both tensors.
int64_t shared_run(const at::Tensor& self, const at::Tensor& source) {
  int64_t run = 1;
  for (int64_t dim = -1; -dim <= std::min(self.dim(), source.dim()); --dim) {
    const int64_t size = self.sizes().end()[dim];
    if (size > 1 && self.strides().end()[dim] == run && source.strides().end()[dim] == run &&
        source.sizes().end()[dim] == size) {
      run *= size;
      dim = 0;  // the next axis may be any of them
    }
  }
  return run;
}

// How many elements in the last axes are copies of one.
int64_t repeats_of(const at::Tensor& self, const at::Tensor& source) {
  int64_t repeats = 1;
  for (int64_t dim = -1; -dim <= std::min(self.dim(), source.dim()) &&
                         (source.size(dim) == 1 || source.stride(dim) == 0);
       --dim) {
    repeats *= self.size(dim);
  }
  return repeats;
}

// It reads only a few fields, since most copies are passed on and some take 2 us.
bool suits_torch(const at::Tensor& self, const at::Tensor& source) {
  const int64_t run = source.numel() == 1 ? self.numel() : shared_run(self, source);
  if (self.dtype() != source.dtype()) {
    // No vector turns int64 into a float before AVX-512, so tiles would only add a pass.
    return self.numel() < kFewElements || run >= kLongCastRun ||
           (source.dtype() == at::kLong && self.is_floating_point());
  }
  if (self.dtype() == at::kBool) {
    return run >= long_run_of(self) || !self.is_non_overlapping_and_dense();
  }
  const int64_t long_run = bytes_of(self) < kLargeCopy ? kVeryLongRun : kLongRun;
  if (run == self.numel() || run * self.element_size() >= long_run || self.itemsize() > 8) {
    return true;
  }
  // A vector holds few elements of 8 bytes. They repay only a large target without gaps, and not
  // where torch too fills a vector with one repeated element.
  return self.itemsize() == 8 &&
         (self.numel() < kFewElements || !self.is_non_overlapping_and_dense() ||
          repeats_of(self, source) >= kManyRepeats);
}

}  // namespace

at::Tensor copy_on_cpu(const at::Tensor& self, const at::Tensor& source, bool /*non_blocking*/) {
  // Whoever makes the copy: `clone` and `to` have just allocated their target.
  if (cpu::gets_huge_pages(bytes_of(self)) && self.is_cpu() && is_ordinary(self)) {
    Cpu::prepare(self);
  }
  if (is_small(bytes_of(self)) || !has_fixed_strides(self) || !has_fixed_strides(source) ||
      (suits_torch(self, source) && !is_forced()) || !self.is_cpu() || !source.is_cpu() ||
      !is_ordinary(self) || !is_ordinary(source)) {
    return {};
  }
  const auto from = source_view(self, source);
  const auto copy = self.dtype() == source.dtype() ? move : cast;
  return from && copy(self, source, *from) ? self : at::Tensor();
}

}  // namespace cann_ops::aten
