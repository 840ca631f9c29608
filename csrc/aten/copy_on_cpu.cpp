// On the CPU: aten::copy_ between two layouts, with a cast or without.
#include "aten/operands.h"
#include "aten/routed.h"
#include "cpu/cast.h"
#include "cpu/parallel.h"
#include "cpu/threads.h"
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
  constexpr int64_t kVectorisedRun = 16;  // elements, from which torch's own loop is as quick
  const cpu::Cast cast{converter_for(source.scalar_type(), self.scalar_type()),
                       source.element_size(), self.element_size(),
                       move_between(from, view_of(self), 1)};
  const bool suits_torch = cast.move.axes.back().length >= kVectorisedRun || self.numel() < 4096;
  if (cast.convert == nullptr || (suits_torch && !is_forced()) || !cpu::has_stretches(cast)) {
    return false;
  }
  CANN_OPS_SHOW_IN_PROFILE();
  void* const written = self.storage().mutable_data();  // first, as in Cpu::move
  const cpu::OneThread as_in_torch(self.numel() <= cpu::kSerialElements);
  return cpu::cast_in_tiles(source.storage().data(), written, cast);
}

bool move(const at::Tensor& self, const at::Tensor& source, const View& from) {
  const Axes axes = move_between(from, view_of(self), self.element_size()).axes;
  if ((suits_torch(axes, self.element_size()) && !is_forced()) ||
      may_hold_odd_bools(source, self.numel())) {
    return false;
  }
  CANN_OPS_SHOW_IN_PROFILE();
  const cpu::OneThread as_in_torch(is_transposition(self, source));
  Cpu::move(source, from, self, view_of(self));
  return true;
}

}  // namespace

bool suits_torch(const Axes& axes, int64_t width) { return axes.back().length >= kLongRun; }

at::Tensor copy_on_cpu(const at::Tensor& self, const at::Tensor& source, bool /*non_blocking*/) {
  if (is_small(self.numel() * self.itemsize()) ||
      (self.is_contiguous() && source.is_contiguous() && self.numel() == source.numel() &&
       !is_forced()) ||
      !self.is_cpu() || !source.is_cpu() || !is_ordinary(self) || !is_ordinary(source)) {
    return {};
  }
  const auto from = source_view(self, source);
  const auto copy = self.dtype() == source.dtype() ? move : cast;
  return from && copy(self, source, *from) ? self : at::Tensor();
}

}  // namespace cann_ops::aten
