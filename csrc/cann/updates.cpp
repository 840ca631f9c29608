// The calls that change some elements of a tensor, chosen by indices or by a mask. The source is
// that tensor before the call, and the target is it afterwards.
#include "cann/rules.h"

namespace cann_ops::cann {
namespace {

using namespace sets;

constexpr Dtypes kReal = kBasic + kI16 + kF64;

// Gives whether there is anything to do.
bool begin_update(Plan& plan, const Call& call, const DtypesByChip& taken) {
  if (!plan.accepts(taken, call.source.dtype) || call.source.count() == 0) {
    return false;
  }
  plan.read(call.source);
  for (const Tensor& other : call.others) {
    plan.read(other);
  }
  return true;
}

void end_update(Plan& plan, const Call& call, const char* kernel, Reason obstacle) {
  if (obstacle.cause == Cause::kNone) {
    plan.run_on_ai_core(call.target);
  } else {
    plan.run_on_ai_cpu({kernel, {}}, call.target, obstacle);
  }
  plan.write(call.target);
}

// The others are the indices, and then the values. The number says whether it accumulates.
Reason index_put_obstacle(const Call& call, const Chip& chip) {
  const Dtype dtype = call.source.dtype;
  const Shape<int64_t>& sizes = call.source.view.sizes;
  const auto end = call.others.end() - 1;
  const auto first = std::find_if_not(call.others.begin(), end, is_colon);
  if ((kI16 + kF64).has(dtype)) {
    return kLacksDtype;
  }
  if (first == end || end->rank() == kMaxRank || first->count() > 40'000'000) {
    return kTooLarge;
  }
  if (chip.tier == Tier::k950) {
    return {};
  }
  if (dtype == Dtype::kBFloat16 && call.numbers[0] != 0 && chip.tier != Tier::kA2) {
    return {Cause::kDtype, "sums in float32, and the casts have no AI Core kernel"};
  }
  const auto differs = [&](const Tensor& index) {
    return !is_colon(index) && index.view.sizes != first->view.sizes;
  };
  if (std::any_of(first, end, differs)) {
    return kIndicesDiffer;
  }
  if (!std::is_partitioned(first, end, std::not_fn(is_colon))) {
    return kIndicesApart;
  }
  const size_t skipped = first - call.others.begin();
  const bool has_atomics = chip.tier == Tier::kA2 || chip.has(Trait::kPutsAtomically);
  if (skipped > 0 && !has_atomics) {
    return {Cause::kIndices, "has no AI Core kernel for indices that follow a `:`"};
  }
  if (has_atomics && DtypesByChip{kF16 + kF32 + kI32 + kBool + kBf16, kI8, {}}.has(dtype, chip)) {
    return {};
  }
  // Any other dtype has a kernel only for a few short rows.
  const int64_t count = first->count();
  const int64_t row = product_of(sizes, call.others.size() - 1, sizes.size());
  const bool is_slow = (count <= 100 && row <= 100 && (row > 70 || product(sizes) > 5'400'000)) ||
                       (count > 20'000 && row <= 1024);
  const bool is_large = count > 100 || row * product_of(sizes, 0, skipped) > 128;
  const bool adds_floats = (kF16 + kF32).has(dtype) && call.numbers[0] != 0;
  return is_slow || (is_large && !adds_floats)
             ? Reason{Cause::kDtype, "has no AI Core kernel for so much of this dtype"}
             : Reason{};
}

// A scatter, with its axis swapped to the end.
struct Scatter {
  Shape<int64_t> self;
  Shape<int64_t> index;
  Shape<int64_t> values;
  int64_t width;

  bool agree_on(size_t first, size_t end) const {
    for (size_t axis = first; axis < end; ++axis) {
      if (self[axis] != index[axis] || self[axis] != values[axis]) {
        return false;
      }
    }
    return true;
  }
};

// The 910's kernel holds rows in the AI Core's own memory, or else takes only small tensors.
bool suits_the_910(const Scatter& scatter) {
  constexpr int64_t kMemory = int64_t{128} * 1024;
  const int64_t row = scatter.self.back();
  const int64_t per_block = 32 / scatter.width;
  const bool merges =
      std::equal(scatter.self.begin(), scatter.self.end() - 1, scatter.index.begin());
  if (scatter.index != scatter.values) {
    return false;
  }
  if (row * scatter.width <= kMemory && (merges || row >= per_block)) {
    const int64_t rows_to_a_block_end = per_block / std::gcd(per_block, row);
    return !merges || rows_to_a_block_end * ((row + per_block - 1) / per_block) * 32 <= kMemory;
  }
  return product(scatter.self) <= 2'097'152 && product(scatter.index) <= (merges ? 30'000 : 5500);
}

// On the A2, bool has a kernel only where that needs no transposition.
bool scatters_bool(const Scatter& scatter, bool is_last_axis) {
  return is_last_axis && scatter.self.size() >= 2 && scatter.self.back() < 40'000 &&
         scatter.agree_on(1, scatter.self.size() - 1) &&
         product(scatter.index) / scatter.index.back() >= 48;
}

// The others are the index and, unless it is a number, the values. The number is the reduction.
Reason scatter_obstacle(const Call& call, const Chip& chip, size_t dim) {
  constexpr Reason kShapes{Cause::kIndices, "has no AI Core kernel for an index of this shape"};
  const Dtype dtype = call.source.dtype;
  const int64_t reduction = call.numbers.empty() ? 0 : call.numbers[0];
  constexpr int64_t kMultiply = 2;
  if (chip.tier == Tier::k950) {
    const Dtypes lacking = reduction == 0 ? Dtypes() : reduction == kMultiply ? kF64 + kBool : kF64;
    return (kReal + kBf16 - lacking).has(dtype) ? Reason{} : kLacksDtype;
  }
  if (reduction == kMultiply) {
    return {Cause::kArguments, "has no AI Core kernel that multiplies"};
  }
  const auto swapped = [&](const Tensor& tensor) {
    Shape<int64_t> sizes = tensor.rank() == 0 ? Shape<int64_t>{1} : tensor.view.sizes;
    std::swap(sizes[dim], sizes.back());
    return sizes;
  };
  const Scatter scatter{swapped(call.source), swapped(call.others[0]), swapped(call.others.back()),
                        width_of(dtype)};
  const size_t last = scatter.self.size() - 1;
  if (chip.tier == Tier::kA2 && dtype == Dtype::kBool && reduction == 0 &&
      scatters_bool(scatter, dim == last)) {
    return {};
  }
  if (!(kF16 + kBf16 + kF32 + kI32 + kI8 + kU8).has(dtype)) {
    return kLacksDtype;
  }
  if (chip.tier == Tier::kA2) {
    // An index that is one column, expanded along the rows, is sorted first.
    const View& index = call.others[0].view;
    if (dim == 0 && index.strides == Shape<int64_t>{1, 0} && index.sizes[0] == 1) {
      return kShapes;
    }
    // Two-byte floats are widened in the AI Core's memory, which is refilled at most 50 times.
    const int64_t at_once = int64_t{96} * 1024 / (scatter.width == 2 ? 6 : scatter.width);
    return !scatter.agree_on(1, last)           ? kShapes
           : scatter.self.back() > 50 * at_once ? kTooLarge
                                                : Reason{};
  }
  const bool is_matrix = last == 1 && dim == 1 && scatter.self[1] < 48'000 && scatter.index[0] >= 3;
  const bool has_kernel = (chip.has(Trait::kScattersRows) && suits_the_910(scatter)) ||
                          (chip.has(Trait::kScattersMatrices) && is_matrix);
  return has_kernel ? Reason{} : kShapes;
}

}  // namespace

std::optional<Sizes> index_put_sizes(const Call& call) {
  return call.others.size() <= call.source.rank() + 1 ? same_sizes(call) : std::nullopt;
}

void plan_index_put(Plan& plan, const Call& call) {
  if (begin_update(plan, call, {kReal + plan.unchecked(), {}, {}}) &&
      call.others.back().count() > 0) {
    const Reason obstacle = index_put_obstacle(call, plan.chip());
    if (obstacle.cause == Cause::kNone && call.others.back().count() == 1) {
      plan.run(kernels::kBroadcastTo, call.others.back());
    }
    end_update(plan, call, "IndexPut", obstacle);
  }
}

std::optional<Sizes> scatter_sizes(const Call& call) {
  const auto dim = wrapped(call.axes[0], call.source.rank());
  const Tensor& index = call.others[0];
  const Tensor& values = call.others.back();
  bool fits = dim && index.rank() == call.source.rank() && index.rank() == values.rank();
  for (size_t axis = 0; fits && axis < index.rank(); ++axis) {
    const int64_t size = index.view.sizes[axis];
    fits = size <= values.view.sizes[axis] && (axis == dim || size <= call.source.view.sizes[axis]);
  }
  return fits ? same_sizes(call) : std::nullopt;
}

void plan_scatter(Plan& plan, const Call& call) {
  if (begin_update(plan, call, {kReal + kC64 + kC128, kBf16, {}}) && call.others[0].count() > 0) {
    if (call.others.size() == 1 && call.source.rank() > 0) {
      plan.run(kernels::kBroadcastTo, call.target);
    }
    const size_t dim = wrapped(call.axes[0], call.source.rank()).value_or(0);
    end_update(plan, call, "ScatterElements", scatter_obstacle(call, plan.chip(), dim));
  }
}

// The others are the index and the values.
std::optional<Sizes> index_copy_sizes(const Call& call) {
  const bool fits = index_select_sizes(call) == Sizes::of(call.others[1].view.sizes);
  return fits && call.others[0].rank() <= 1 ? same_sizes(call) : std::nullopt;
}

void plan_index_copy(Plan& plan, const Call& call) {
  constexpr DtypesByChip kOnAiCore{kF16 + kF32 + kI32, kI64 + kBf16, kI8 + kU8 + kU32 + kU64};
  if (begin_update(plan, call, {kReal + kC64 + kC128, kBf16, kU32 + kU64}) &&
      call.others[0].count() > 0) {
    end_update(plan, call, "ScatterUpdate",
               kOnAiCore.has(call.source.dtype, plan.chip()) ? Reason{} : kLacksDtype);
  }
}

// The first of the others is the mask.
std::optional<Sizes> masked_sizes(const Call& call) {
  const Shape<int64_t>& sizes = call.source.view.sizes;
  return broadcast_sizes(call.others[0].view.sizes, sizes) == sizes ? same_sizes(call)
                                                                    : std::nullopt;
}

void plan_masked_fill(Plan& plan, const Call& call) {
  if (begin_update(plan, call, {kBasic - kU8, kBf16, {}})) {
    const bool lacks_it = call.source.dtype == Dtype::kInt64 && plan.chip().tier != Tier::k950;
    end_update(plan, call, "MaskedFill", lacks_it ? kLacksDtype : Reason{});
  }
}

void plan_masked_scatter(Plan& plan, const Call& call) {
  if (begin_update(plan, call, {kReal, kBf16, {}})) {
    const bool broadcasts = call.others[0].view.sizes != call.source.view.sizes;
    end_update(plan, call, "MaskedScatter",
               plan.chip().tier == Tier::k950          ? Reason{}
               : (kF64 + kBool).has(call.source.dtype) ? kLacksDtype
               : broadcasts ? Reason{Cause::kIndices, "has no AI Core kernel to broadcast a mask"}
                            : Reason{});
  }
}

}  // namespace cann_ops::cann
