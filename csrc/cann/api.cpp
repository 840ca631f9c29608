#include "cann/rules.h"

namespace cann_ops::cann {
namespace {

struct Rule {
  Api api;
  const char* name;
  void (*plan)(Plan&, const Call&);
  std::optional<Sizes> (*result_sizes)(const Call&) = nullptr;
};

// A row also stands for the call's other forms, such as the one in place.
constexpr Rule kRules[] = {
    {Api::kSliceV2, "aclnnSliceV2", plan_slice},
    {Api::kFlip, "aclnnFlip", plan_flip},
    {Api::kCopy, "aclnnInplaceCopy", plan_copy},
    {Api::kZero, "aclnnInplaceZero", plan_zero},
    {Api::kFill, "aclnnInplaceFillScalar", plan_fill},
    {Api::kPad, "aclnnConstantPadNd", plan_pad},
    {Api::kIndex, "aclnnIndex", plan_index, index_sizes},
    {Api::kGather, "aclnnGather", plan_gather, gather_sizes},
    {Api::kIndexSelect, "aclnnIndexSelect", plan_index_select, index_select_sizes},
    {Api::kCat, "aclnnCat", plan_cat, cat_sizes},
    {Api::kStack, "aclnnStack", plan_stack, stack_sizes},
    {Api::kRoll, "aclnnRoll", plan_roll, roll_sizes},
    {Api::kRepeat, "aclnnRepeat", plan_repeat, repeat_sizes},
    {Api::kRepeatInterleave, "aclnnRepeatInterleave", plan_repeat_interleave,
     repeat_interleave_sizes},
    {Api::kWhere, "aclnnSWhere", plan_where, where_sizes},
    {Api::kEmbedding, "aclnnEmbedding", plan_embedding, embedding_sizes},
    {Api::kTril, "aclnnTril", plan_triangle, triangle_sizes},
    {Api::kTriu, "aclnnTriu", plan_triangle, triangle_sizes},
    {Api::kReflectionPad1d, "aclnnReflectionPad1d", plan_reflection_pad, edge_pad_sizes},
    {Api::kReflectionPad2d, "aclnnReflectionPad2d", plan_reflection_pad, edge_pad_sizes},
    {Api::kReplicationPad1d, "aclnnReplicationPad1d", plan_replication_pad, edge_pad_sizes},
    {Api::kReplicationPad2d, "aclnnReplicationPad2d", plan_replication_pad, edge_pad_sizes},
    {Api::kReplicationPad3d, "aclnnReplicationPad3d", plan_replication_pad, edge_pad_sizes},
    {Api::kOne, "aclnnInplaceOne", plan_one},
    {Api::kIndexPut, "aclnnIndexPutImpl", plan_index_put, index_put_sizes},
    {Api::kScatter, "aclnnScatter", plan_scatter, scatter_sizes},
    {Api::kIndexCopy, "aclnnIndexCopy", plan_index_copy, index_copy_sizes},
    {Api::kMaskedFill, "aclnnInplaceMaskedFillScalar", plan_masked_fill, masked_sizes},
    {Api::kMaskedScatter, "aclnnInplaceMaskedScatter", plan_masked_scatter, masked_sizes},
    {Api::kMemset, "aclrtMemsetAsync",
     [](Plan& plan, const Call& call) { plan.run_on_ai_core(call.target); }},
};

const Rule& rule_of(Api api) {
  return *std::find_if(std::begin(kRules), std::end(kRules),
                       [=](const Rule& rule) { return rule.api == api; });
}

bool exceeds_max_rank(const Call& call) {
  return call.source.exceeds_max_rank || call.target.exceeds_max_rank ||
         std::any_of(call.others.begin(), call.others.end(),
                     [](const Tensor& other) { return other.exceeds_max_rank; });
}

}  // namespace

const char* name(Api api) { return rule_of(api).name; }

std::optional<Api> api_named(std::string_view name) {
  for (const Rule& rule : kRules) {
    if (rule.name == name) {
      return rule.api;
    }
  }
  return std::nullopt;
}

std::optional<Tensor> result_of(const Call& call, Dtype dtype) {
  const auto sizes = exceeds_max_rank(call) ? Sizes() : rule_of(call.api).result_sizes(call);
  if (sizes && sizes->size() > kMaxRank) {
    return Tensor{dtype, {}, 0, true};
  }
  if (!sizes || !fits_in_memory(Shape<int64_t>::of(*sizes), width_of(dtype))) {
    return std::nullopt;
  }
  return contiguous_tensor(dtype, Shape<int64_t>::of(*sizes));
}

Verdict judge(const Call& call, const Chip& chip) {
  Plan plan(call.api, chip);
  if (!exceeds_max_rank(call)) {
    rule_of(call.api).plan(plan, call);
  } else if (call.api == Api::kZero) {
    plan.give_up("does not check the rank, which is above 8");
  } else {
    plan.require(false, {Cause::kRank, "refuses a tensor of more than 8 axes"});
  }
  return plan.verdict();
}

}  // namespace cann_ops::cann
