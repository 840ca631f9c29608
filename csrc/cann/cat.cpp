// aclnnCat.
#include <utility>

#include "cann/rules.h"

namespace cann_ops::cann {
namespace {

using namespace sets;

// Booleans, integers, reals, complex numbers. A result may be cast upwards only.
int kind_of(Dtype dtype) {
  if (dtype == Dtype::kBool) {
    return 0;
  }
  if ((kI8 + kU8 + kI16 + kI32 + kI64 + kWideUnsigned).has(dtype)) {
    return 1;
  }
  return (kC32 + kC64 + kC128).has(dtype) ? 3 : 2;
}

// As in torch. kOther where the model does not know.
Dtype promoted(Dtype a, Dtype b) {
  const Dtypes both = Dtypes(a) + b;
  const auto are = [&](Dtype x, Dtype y) { return both.has(x) && both.has(y); };
  constexpr Dtypes kRare = kWideUnsigned + kF8 + kE8M0 + Dtype::kOther;
  if (a != b && (kRare.has(a) || kRare.has(b))) {
    return Dtype::kOther;
  }
  if (are(Dtype::kInt8, Dtype::kUInt8)) {
    return Dtype::kInt16;
  }
  if (are(Dtype::kFloat16, Dtype::kBFloat16)) {
    return Dtype::kFloat32;
  }
  if (are(Dtype::kFloat64, Dtype::kComplex64)) {
    return Dtype::kComplex128;
  }
  return std::pair(kind_of(a), width_of(a)) > std::pair(kind_of(b), width_of(b)) ? a : b;
}

// The 950's kernel reads up to 32 pieces in place, if their only gap is just outside `dim`.
bool reads_in_place(const std::vector<Tensor>& pieces, size_t dim) {
  // The true limit grows with the chip's vector cores. This errs towards the AI CPU.
  constexpr int64_t kSmallPiece = int64_t{32} * 8192;
  constexpr int64_t kLongRun = 128;
  if (dim == 0 || pieces.size() < 2 || pieces.size() > 32) {
    return false;
  }
  return std::all_of(pieces.begin(), pieces.end(), [&](const Tensor& piece) {
    const View& view = piece.view;
    int64_t expected = 1;
    for (size_t axis = piece.rank(); axis-- > 0; expected = view.strides[axis] * view.sizes[axis]) {
      if (axis != dim - 1 && view.strides[axis] != expected) {
        return false;
      }
    }
    const int64_t width = width_of(piece.dtype);
    return piece.dtype == pieces[0].dtype &&
           (view.sizes[dim] * view.strides[dim] * width >= kLongRun ||
            view.strides[dim - 1] * width > kLongRun || piece.bytes() < kSmallPiece);
  });
}

size_t pieces_per_kernel(const std::vector<Tensor>& pieces, size_t dim, const Chip& chip) {
  const bool rows_fill_blocks = std::all_of(pieces.begin(), pieces.end(), [&](const Tensor& piece) {
    return piece.view.sizes.back() * width_of(pieces[0].dtype) % 32 == 0;
  });
  const bool has_wide_kernel = chip.tier == Tier::kA2 && dim == 0 && rows_fill_blocks;
  return chip.tier == Tier::k950 || (has_wide_kernel && pieces.size() <= 512) ? 512 : 32;
}

}  // namespace

std::optional<Sizes> cat_sizes(const Call& call) {
  const auto dim = wrapped(call.axes[0], call.source.rank());
  if (!dim || call.source.rank() == 0) {
    return std::nullopt;
  }
  Shape<int64_t> joined = call.source.view.sizes;
  joined[*dim] = 0;
  for (const Tensor& piece : call.others) {
    Shape<int64_t> sizes = piece.view.sizes;
    const int64_t length = std::exchange(sizes[*dim], joined[*dim]);
    if (sizes != joined || length > kLongestStep) {
      return std::nullopt;
    }
    joined[*dim] += length;
  }
  return Sizes::of(joined);
}

void plan_cat(Plan& plan, const Call& call) {
  std::vector<Tensor> pieces;
  std::copy_if(call.others.begin(), call.others.end(), std::back_inserter(pieces),
               [](const Tensor& piece) { return piece.view.sizes != Shape<int64_t>{0}; });
  if (pieces.empty()) {
    return;
  }
  const DtypesByChip taken{
      kBasic + kI16 + kF64 + kC64 + (plan.chip().has(Trait::kJoinsBFloat16) ? kBf16 : Dtypes()),
      kBf16, kWideUnsigned + kF8 + kE8M0};
  const auto dim = wrapped(call.axes[0], pieces[0].rank());
  if (!plan.accepts(taken, call.target.dtype) ||
      !plan.require(dim && pieces[0].rank() > 0, kBadArguments) || !dim) {
    return;
  }
  Tensor joined = contiguous_tensor(pieces[0].dtype, pieces[0].view.sizes);
  joined.view.sizes[*dim] = 0;
  for (const Tensor& piece : pieces) {
    if (!plan.accepts(taken, piece.dtype) ||
        !plan.require(piece.rank() == joined.rank(), kBadArguments)) {
      return;
    }
    Shape<int64_t> sizes = piece.view.sizes;
    sizes[*dim] = joined.view.sizes[*dim] += sizes[*dim];
    plan.require(sizes == joined.view.sizes, kBadArguments);
    joined.dtype = promoted(joined.dtype, piece.dtype);
  }
  pieces.erase(std::remove_if(pieces.begin(), pieces.end(),
                              [](const Tensor& piece) { return piece.count() == 0; }),
               pieces.end());
  if (!plan.accepts(taken, joined.dtype) ||
      !plan.require(kind_of(joined.dtype) <= kind_of(call.target.dtype),
                    {Cause::kCast, "cannot cast these dtypes"}) ||
      pieces.empty() || !plan.require(joined.view.sizes == call.target.view.sizes, kBadArguments)) {
    return;
  }
  if (pieces.size() == 1) {
    joined.dtype = pieces[0].dtype;
  }
  if (plan.chip().tier != Tier::k950 || !reads_in_place(pieces, *dim)) {
    for (const Tensor& piece : pieces) {
      plan.read(piece);
      plan.cast(piece, joined.dtype);
    }
  }
  const size_t group = pieces_per_kernel(pieces, *dim, plan.chip());
  for (size_t left = pieces.size(); left > 1; left = (left + group - 1) / group) {
    for (size_t first = 0; first + 1 < left; first += group) {
      plan.run_on_ai_core(joined);
    }
  }
  plan.cast(joined, call.target.dtype);
  plan.write(call.target, /*from_workspace=*/plan.verdict().kernels > 0);
}

}  // namespace cann_ops::cann
