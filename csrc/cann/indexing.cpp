// aclnnIndex, aclnnGather, aclnnIndexSelect and aclnnEmbedding.
#include "cann/rules.h"

namespace cann_ops::cann {
namespace {

using namespace sets;

constexpr Dtypes kIndexDtypes = kI32 + kI64;
constexpr Reason kBadIndexDtype{Cause::kArguments, "refuses this dtype of index"};

// Takes whole rows along one axis.
void run_gather_v2(Plan& plan, const Tensor& result) {
  if (plan.chip().tier == Tier::k950 && (kU32 + kU64).has(result.dtype)) {
    plan.run_on_ai_cpu(kernels::kGatherV2, result, kLacksDtype);
  } else {
    plan.run(kernels::kGatherV2, result);
  }
}

// Why aclnnIndex goes to the AI CPU, if it does.
Reason index_obstacle(const Call& call, const std::vector<Tensor>& indices, const Chip& chip) {
  if (!kernels::kIndex.on_ai_core.has(call.source.dtype, chip)) {
    return kLacksDtype;
  }
  for (const Tensor& index : indices) {
    if (index.dtype == Dtype::kBool) {
      return {Cause::kIndices, "has no AI Core kernel for a mask"};
    }
    if (index.view.sizes != indices[0].view.sizes) {
      return kIndicesDiffer;
    }
  }
  if (chip.tier != Tier::k950 &&
      !std::is_partitioned(call.others.begin(), call.others.end(), is_colon)) {
    return kIndicesApart;
  }
  if (chip.tier == Tier::kBeforeA2 && indices.size() == call.source.rank() &&
      indices[0].count() > 500'000) {
    return {Cause::kSize, "has no AI Core kernel for so many single elements"};
  }
  return {};
}

// A gather, with its axis and the sizes that CANN's rules look at.
struct Gather {
  Tensor source;
  Tensor index;
  size_t dim;

  int64_t source_row() const { return source.view.sizes[dim]; }
  int64_t index_row() const { return index.view.sizes[dim]; }
  bool agree_on(size_t axis) const { return source.view.sizes[axis] == index.view.sizes[axis]; }
  bool agree_elsewhere() const {
    for (size_t axis = 0; axis < source.rank(); ++axis) {
      if (axis != dim && !agree_on(axis)) {
        return false;
      }
    }
    return true;
  }
};

// An index that is one column, expanded along the rows, takes whole rows.
bool takes_whole_rows(const Gather& gather) {
  return gather.dim == 0 && gather.index.view.strides == Shape<int64_t>{1, 0} && gather.agree_on(1);
}

// On the A2, whether GatherElementsV2 works along an inner axis with no transposition.
bool gathers_in_place(const Gather& gather) {
  constexpr int64_t kCores = 48;
  const Shape<int64_t>& sizes = gather.index.view.sizes;
  for (size_t axis = 1; axis < sizes.size(); ++axis) {
    if (axis != gather.dim && axis != gather.dim + 1 && !gather.agree_on(axis)) {
      return false;
    }
  }
  if (product_of(gather.source.view.sizes, gather.dim + 1, sizes.size()) <= 32 ||
      gather.source.count() >= INT32_MAX) {
    return false;
  }
  const int64_t width = width_of(gather.source.dtype);
  if (const int64_t row_bytes = gather.source_row() * width; row_bytes >= 120'000) {
    return row_bytes > int64_t{192} * 1024;
  }
  if (std::min(gather.source_row(), gather.index_row()) < 16) {
    return false;
  }
  // It is chosen where its workspace is smaller than that of the transpositions.
  const int64_t before = product_of(sizes, 0, gather.dim);
  const int64_t after = product_of(sizes, gather.dim + 1, sizes.size());
  if (before * after <= kCores) {
    return gather.source.count() > before * after * (gather.source_row() + gather.index_row());
  }
  const int64_t cores_each = std::max<int64_t>(kCores / before, 1);
  const int64_t columns = std::min(512 / width, (after + cores_each - 1) / cores_each);
  const int64_t column_bytes =
      gather.index_row() * width_of(gather.index.dtype) + gather.source_row() * width;
  return gather.source.bytes() + gather.index.bytes() >
         gather.index.count() * width + kCores * columns * column_bytes;
}

// Whether enough rows to end on a 32-byte block fit in the AI Core's own memory.
bool rows_fit_in_core(const Gather& gather, const Chip& chip) {
  const int64_t memory = int64_t{chip.tier == Tier::kA2 ? 190 : 254} * 1024;
  const int64_t width = width_of(gather.source.dtype);
  const int64_t index_width = width_of(gather.index.dtype);
  const int64_t per_block = 32 / std::min(width, index_width);
  const int64_t source_bytes = gather.source_row() * width;
  const int64_t row_bytes = source_bytes + gather.index_row() * (width + index_width);
  if (!gather.agree_elsewhere()) {
    return gather.index_row() >= per_block && row_bytes < memory;
  }
  const int64_t rows = per_block / std::gcd(per_block, gather.index_row());
  const bool index_can_be_cut = rows == 1 && source_bytes <= memory / 2;
  return index_can_be_cut || rows * row_bytes < memory;
}

void run_gather_elements(Plan& plan, const Gather& gather, const Tensor& result) {
  const Kernel& kernel = kernels::kGatherElements;
  if (plan.chip().tier == Tier::k950 || !kernel.on_ai_core.has(result.dtype, plan.chip())) {
    return plan.run(kernel, result);
  }
  const bool is_huge = gather.source.bytes() > INT32_MAX || gather.source_row() > INT32_MAX / 2;
  const bool is_large = gather.source.bytes() > int64_t{3000} * 1024 && gather.index.count() > 2000;
  if (is_huge || (is_large && !rows_fit_in_core(gather, plan.chip()))) {
    plan.run_on_ai_cpu(kernel, result,
                       {Cause::kSize, "has no AI Core kernel for a large input with such rows"});
  } else {
    plan.run_on_ai_core(result);
  }
}

// The 310P halves a large int64 index into float16 rows first.
bool narrows_index(const Gather& gather, const Chip& chip) {
  const int64_t row = gather.index_row();
  return chip.has(Trait::kNarrowsGatherIndex) && gather.source.dtype == Dtype::kFloat16 &&
         gather.index.count() / row >= 256 && row >= 512 && row <= 122'400 && row % 16 == 0;
}

void plan_gather_of_elements(Plan& plan, Gather gather, const Tensor& result) {
  const bool has_v2 =
      plan.chip().tier == Tier::kA2 && (kI32 + kF32 + kF16 + kBf16).has(result.dtype);
  const bool is_inner = gather.dim + 1 != gather.source.rank() && plan.chip().tier != Tier::k950;
  const bool in_place = has_v2 && is_inner && gathers_in_place(gather);
  const bool transposes = is_inner && !in_place;
  plan.read(gather.index);
  if (transposes) {
    plan.run(kernels::kTranspose, gather.source);
    plan.run(kernels::kTranspose, gather.index);
  }
  if (in_place || (has_v2 && gather.agree_elsewhere())) {
    plan.cast(gather.index, Dtype::kInt32);
    plan.run_on_ai_core(result);
  } else {
    if (narrows_index(gather, plan.chip())) {
      gather.index = plan.cast(gather.index, Dtype::kInt32);
    }
    run_gather_elements(plan, gather, result);
  }
  if (transposes) {
    plan.run(kernels::kTranspose, result);
  }
}

Tensor at_least_a_vector(Tensor tensor) {
  if (tensor.rank() == 0) {
    tensor.view = {tensor.view.offset, {1}, {1}};
  }
  return tensor;
}

}  // namespace

std::optional<Sizes> index_sizes(const Call& call) {
  if (call.others.size() > call.source.rank()) {
    return std::nullopt;
  }
  std::optional<Shape<int64_t>> picks = Shape<int64_t>();
  Shape<int64_t> indexed;
  Shape<int64_t> kept;
  for (size_t dim = 0; dim < call.source.rank() && picks; ++dim) {
    if (dim < call.others.size() && !is_colon(call.others[dim])) {
      picks = broadcast_sizes(*picks, call.others[dim].view.sizes);
      indexed.push_back(static_cast<int64_t>(dim));
    } else {
      kept.push_back(call.source.view.sizes[dim]);
    }
  }
  if (!picks || indexed.empty()) {
    return std::nullopt;
  }
  // As in NumPy, the indices' axes take their place if they are adjacent, and else come first.
  const bool are_adjacent = indexed.back() - indexed[0] + 1 == static_cast<int64_t>(indexed.size());
  Sizes sizes = Sizes::of(kept);
  sizes.append(*picks);
  std::rotate(sizes.begin() + (are_adjacent ? indexed[0] : 0), sizes.begin() + kept.size(),
              sizes.end());
  return sizes;
}

std::optional<Sizes> gather_sizes(const Call& call) { return Sizes::of(call.others[0].view.sizes); }

std::optional<Sizes> index_select_sizes(const Call& call) {
  const auto dim = wrapped(call.axes[0], call.source.rank());
  Sizes sizes = Sizes::of(call.source.view.sizes);
  sizes[dim.value_or(0)] = call.others[0].count();
  return dim ? std::optional(sizes) : std::nullopt;
}

void plan_index(Plan& plan, const Call& call) {
  const Tensor& source = call.source;
  const Chip& chip = plan.chip();
  std::vector<Tensor> indices;
  size_t rank = source.rank();
  for (const Tensor& index : call.others) {
    if (index.count() > 0) {
      plan.require((kIndexDtypes + kBool).has(index.dtype), kBadIndexDtype);
      rank += (indices.empty() ? index.rank() : 0) - 1;
      indices.push_back(index);
    }
  }
  if (!plan.accepts({kBasic + kI16 + kF64 + plan.unchecked(), {}, {}}, source.dtype) ||
      !plan.require(call.target.dtype == source.dtype, kBadArguments) || source.count() == 0 ||
      call.target.count() == 0) {
    return;
  }
  if (indices.empty() || call.others.size() > source.rank()) {
    return plan.give_up("does not check the number of its indices");
  }
  plan.require(rank <= kMaxRank, {Cause::kRank, "refuses a result of rank above 8"});
  const Reason obstacle = index_obstacle(call, indices, chip);
  const bool on_ai_cpu = obstacle.cause != Cause::kNone;
  const bool reads_in_place =
      chip.tier == Tier::k950 && !on_ai_cpu && indices.size() > 1 && source.rank() <= 4;
  if (!reads_in_place) {
    for (const Tensor& index : indices) {
      plan.read(index);
    }
    plan.read(source);
  }
  if (on_ai_cpu) {
    plan.run_on_ai_cpu(kernels::kIndex, call.target, obstacle);
  } else {
    plan.run_on_ai_core(call.target);
    const int64_t row = product_of(source.view.sizes, call.others.size(), source.rank());
    if (chip.tier != Tier::k950 && call.others.size() > indices.size() && row < 32) {
      plan.run(kernels::kTranspose, source);
      plan.run(kernels::kTranspose, call.target);
    }
  }
  plan.write(call.target);
}

void plan_gather(Plan& plan, const Call& call) {
  const auto dim = wrapped(call.axes[0], call.source.rank());
  const Gather gather{at_least_a_vector(call.source), at_least_a_vector(call.others[0]),
                      dim.value_or(0)};
  const Tensor& source = gather.source;
  const Tensor& index = gather.index;
  if (!plan.accepts({kBasicAndIntegers + kF64, kBf16, kF8 + kE8M0}, source.dtype) ||
      !plan.require(dim && source.rank() == index.rank() && call.target.dtype == source.dtype &&
                        call.target.view.sizes == call.others[0].view.sizes,
                    kBadArguments) ||
      index.count() == 0 || !plan.require(kIndexDtypes.has(index.dtype), kBadIndexDtype)) {
    return;
  }
  for (size_t axis = 0; axis < source.rank(); ++axis) {
    const int64_t needed = axis == gather.dim ? 1 : index.view.sizes[axis];
    if (!plan.require(source.view.sizes[axis] >= needed, kBadArguments)) {
      return;
    }
  }
  if (takes_whole_rows(gather)) {
    plan.read(source);
    if (plan.chip().tier != Tier::k950) {
      plan.run(kernels::kSlice, contiguous_tensor(index.dtype, {gather.index_row()}));
    }
    run_gather_v2(plan, call.target);
  } else if (plan.chip().tier == Tier::k950 && source.dtype != Dtype::kFloat64) {
    run_gather_elements(plan, gather, call.target);  // which reads views in place there
  } else {
    plan.read(source);
    plan_gather_of_elements(plan, gather, call.target);
  }
  plan.write(call.target);
}

void plan_index_select(Plan& plan, const Call& call) {
  const Tensor& source = call.source;
  const Tensor& index = call.others[0];
  const auto dim = wrapped(call.axes[0], source.rank());
  if (!plan.accepts({kBasicAndIntegers + kDoubleAndComplex, kBf16, {}}, source.dtype) ||
      !plan.require(kIndexDtypes.has(index.dtype), kBadIndexDtype) ||
      !plan.require(dim && index.rank() <= 1 && call.target.dtype == source.dtype, kBadArguments) ||
      source.count() == 0 || index.count() == 0) {
    return;
  }
  Shape<int64_t> sizes = at_least_a_vector(source).view.sizes;
  sizes[dim.value_or(0)] = index.count();
  if (plan.require(
          call.target.rank() == source.rank() && at_least_a_vector(call.target).view.sizes == sizes,
          kBadArguments)) {
    plan.read(source);
    plan.read(index);
    run_gather_v2(plan, call.target);
    plan.write(call.target);
  }
}

std::optional<Sizes> embedding_sizes(const Call& call) {
  Sizes sizes = Sizes::of(call.others[0].view.sizes);
  sizes.push_back(call.source.view.sizes[1]);
  return call.source.rank() == 2 ? std::optional(sizes) : std::nullopt;
}

void plan_embedding(Plan& plan, const Call& call) {
  if (plan.accepts({kBasic + kI16 + kDoubleAndComplex, kBf16, {}}, call.source.dtype) &&
      plan.require(kIndexDtypes.has(call.others[0].dtype), kBadIndexDtype) &&
      call.target.count() > 0) {
    plan.read(call.source);
    plan.read(call.others[0]);
    run_gather_v2(plan, call.target);
    plan.write(call.target);
  }
}

}  // namespace cann_ops::cann
