// On the CPU: aten::cat, which also serves stack, and aten::roll, which torch builds from it.
#include <ATen/core/IListRef.h>

#include "aten/cpu/thresholds.h"
#include "aten/operands.h"
#include "aten/routed.h"
#include "cpu/pieces.h"
#include "device/cpu.h"

namespace cann_ops::aten {
namespace {

// torch.cat gives channels-last only if every piece looks like it.
at::MemoryFormat format_of(const View& view) {
  if (c10::is_channels_last_strides_2d(as_array(view.sizes), as_array(view.strides))) {
    return at::MemoryFormat::ChannelsLast;
  }
  return c10::is_channels_last_strides_3d(as_array(view.sizes), as_array(view.strides))
             ? at::MemoryFormat::ChannelsLast3d
             : at::MemoryFormat::Contiguous;
}

at::MemoryFormat shared_format(at::MemoryFormat a, at::MemoryFormat b) {
  return a == b ? a : at::MemoryFormat::Contiguous;
}

View narrowed(View view, size_t dim, int64_t start, int64_t length) {
  view.offset += start * view.strides[dim];
  view.sizes[dim] = length;
  return view;
}

// The result's shape, if the pieces fit together.
std::optional<Shape<int64_t>> joined_sizes(const at::ITensorListRef& pieces, size_t dim) {
  auto joined = Shape<int64_t>::of((*pieces.begin()).sizes());
  if (joined.empty()) {
    return std::nullopt;
  }
  joined[dim] = 0;
  for (const at::Tensor& piece : pieces) {
    if (piece.sizes().size() != joined.size()) {
      return std::nullopt;
    }
    auto sizes = Shape<int64_t>::of(piece.sizes());
    sizes[dim] = joined[dim] += std::min(sizes[dim], kLongestStep);
    if (sizes != joined || piece.sizes()[dim] > kLongestStep) {
      return std::nullopt;
    }
  }
  return fits_in_memory(joined, (*pieces.begin()).element_size()) ? std::optional(joined)
                                                                  : std::nullopt;
}

// The bytes that lie side by side in the last axes, from `dim` on.
int64_t trailing_run(const at::Tensor& piece, size_t dim) {
  int64_t run = 1;
  for (size_t end = piece.sizes().size(); end > dim && piece.strides()[end - 1] == run; --end) {
    run *= piece.sizes()[end - 1];
  }
  return run * piece.element_size();
}

// torch is as quick for small pieces, for those that it can copy in long runs, and for wide
// elements that do not interleave. A sliver among large pieces does not count.
bool suits_torch(const at::ITensorListRef& pieces, int64_t axis) {
  const auto count = static_cast<int64_t>(pieces.size());
  int64_t bytes = 0;
  for (const at::Tensor& piece : pieces) {
    bytes += bytes_of(piece);
  }
  const int64_t long_enough = count < kManyPieces ? kLongPiece : kLongAmongMany;
  const auto has_long_runs = [&](const at::Tensor& piece) {
    const auto dim = wrapped(axis, piece.dim());
    return piece.dim() == 0 || !dim || !has_fixed_strides(piece) ||
           (piece.sizes()[*dim] * piece.strides()[*dim] * piece.element_size() >= long_enough &&
            (piece.is_contiguous() || piece.is_contiguous(piece.suggest_memory_format()))) ||
           (*dim == 0 && piece.itemsize() >= 8) ||
           (piece.scalar_type() == at::kBool && dense_length(piece) >= long_run_of(piece)) ||
           bytes_of(piece) < bytes / kSliver / count || trailing_run(piece, *dim) >= kVeryLongRun;
  };
  return is_small(bytes, count) || (!is_ours_anyway(bytes, (*pieces.begin()).scalar_type()) &&
                                    std::all_of(pieces.begin(), pieces.end(), has_long_runs));
}

}  // namespace

at::Tensor cat_on_cpu(const at::ITensorListRef& tensors, int64_t axis) {
  if (suits_torch(tensors, axis)) {
    return {};
  }
  const at::Tensor& first = *tensors.begin();
  const auto dim = wrapped(axis, first.dim());
  const auto alike = [&](const at::Tensor& piece) {
    return are_alike(piece, first) && !may_hold_odd_bools(piece, piece.numel());
  };
  const auto sizes = dim && std::all_of(tensors.begin(), tensors.end(), alike)
                         ? joined_sizes(tensors, *dim)
                         : std::nullopt;
  if (!dim || !sizes) {
    return {};
  }
  at::MemoryFormat format = first.suggest_memory_format();
  for (const at::Tensor& piece : tensors) {
    format = shared_format(format, piece.suggest_memory_format());
  }
  CANN_OPS_SHOW_IN_PROFILE();
  at::Tensor result = Cpu::empty(*sizes, first.scalar_type(), format);
  std::vector<cpu::Piece> pieces;
  int64_t start = 0;
  int64_t largest_piece = 0;
  for (const at::Tensor& piece : tensors) {
    const int64_t length = piece.sizes()[*dim];
    if (length > 0) {
      pieces.push_back(
          {piece.storage().data(), view_of(piece), narrowed(view_of(result), *dim, start, length)});
    }
    start += length;
    largest_piece = std::max(largest_piece, piece.numel());
  }
  // torch copies one piece after another, and shares out only a large one.
  const cpu::OneThread as_in_torch(largest_piece <= cpu::kSerialElements);
  cpu::move_pieces(pieces, result.mutable_data_ptr(), first.element_size());
  return result;
}

// torch rolls one axis at a time, each with a cat. This moves every corner once.
at::Tensor roll_on_cpu(const at::Tensor& self, c10::SymIntArrayRef symbolic, at::IntArrayRef axes) {
  constexpr size_t kMostAxes = 3;
  const auto shifts = c10::asIntArrayRefSlowOpt(symbolic);
  if (axes.size() < (is_forced() ? 1U : 2U) || axes.size() > kMostAxes || self.dim() == 0 ||
      is_small(bytes_of(self)) || !shifts || shifts->size() != axes.size() || !is_ordinary(self) ||
      may_hold_odd_bools(self, self.numel())) {
    return {};
  }
  // The result's layout is what the chain of cats would give.
  View layout = view_of(self);
  at::MemoryFormat format{};
  std::array<int64_t, kMaxRank> total{};
  int64_t largest_piece = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto dim = wrapped(axes[i], self.dim());
    if (!dim) {
      return {};
    }
    const int64_t size = layout.sizes[*dim];
    const int64_t shift = ((*shifts)[i] % size + size) % size;
    total[*dim] = (total[*dim] + shift) % size;
    largest_piece = std::max(largest_piece, self.numel() / size * std::max(shift, size - shift));
    format = shared_format(format_of(narrowed(layout, *dim, 0, shift)),
                           format_of(narrowed(layout, *dim, 0, size - shift)));
    layout.strides =
        format == at::MemoryFormat::Contiguous
            ? contiguous_view(layout.sizes).strides
            : Shape<int64_t>::of(format == at::MemoryFormat::ChannelsLast
                                     ? c10::get_channels_last_strides_2d(self.sizes())
                                     : c10::get_channels_last_strides_3d(self.sizes()));
  }
  CANN_OPS_SHOW_IN_PROFILE();
  at::Tensor result = Cpu::empty(layout.sizes, self.scalar_type(), format);
  std::vector<cpu::Piece> pieces{{self.storage().data(), view_of(self), view_of(result)}};
  for (size_t dim = 0; dim < layout.sizes.size(); ++dim) {
    const int64_t shift = total[dim];
    const int64_t rest = layout.sizes[dim] - shift;
    for (size_t i = shift == 0 ? 0 : pieces.size(); i-- > 0;) {
      const cpu::Piece whole = pieces[i];
      pieces[i] = {whole.source, narrowed(whole.from, dim, 0, rest),
                   narrowed(whole.to, dim, shift, rest)};
      pieces.push_back({whole.source, narrowed(whole.from, dim, rest, shift),
                        narrowed(whole.to, dim, 0, shift)});
    }
  }
  const cpu::OneThread as_in_torch(largest_piece <= cpu::kSerialElements);
  cpu::move_pieces(pieces, result.mutable_data_ptr(), self.element_size());
  return result;
}

}  // namespace cann_ops::aten
