// The rules that api.cpp puts in its table. A plan_ function follows the call's phase 1. A _sizes
// function gives the shape of its result, or nothing for bad arguments.
#pragma once

#include <functional>
#include <numeric>

#include "cann/plan.h"

namespace cann_ops::cann {

// Room for a result of too many axes.
using Sizes = InlineVector<int64_t, 2 * kMaxRank>;

inline int64_t product_of(const Shape<int64_t>& sizes, size_t first, size_t end) {
  return std::accumulate(sizes.begin() + std::min(first, end), sizes.begin() + end, int64_t{1},
                         std::multiplies<>());
}

// moves.cpp
void plan_slice(Plan& plan, const Call& call);
void plan_flip(Plan& plan, const Call& call);
void plan_copy(Plan& plan, const Call& call);
void plan_zero(Plan& plan, const Call& call);
void plan_fill(Plan& plan, const Call& call);
void plan_pad(Plan& plan, const Call& call);

// indexing.cpp
void plan_index(Plan& plan, const Call& call);
void plan_gather(Plan& plan, const Call& call);
void plan_index_select(Plan& plan, const Call& call);
void plan_embedding(Plan& plan, const Call& call);
std::optional<Sizes> index_sizes(const Call& call);
std::optional<Sizes> gather_sizes(const Call& call);
std::optional<Sizes> index_select_sizes(const Call& call);
std::optional<Sizes> embedding_sizes(const Call& call);

// cat.cpp
void plan_cat(Plan& plan, const Call& call);
std::optional<Sizes> cat_sizes(const Call& call);

// reshaping.cpp
void plan_stack(Plan& plan, const Call& call);
void plan_roll(Plan& plan, const Call& call);
void plan_repeat(Plan& plan, const Call& call);
void plan_repeat_interleave(Plan& plan, const Call& call);
void plan_where(Plan& plan, const Call& call);
void plan_triangle(Plan& plan, const Call& call);
void plan_reflection_pad(Plan& plan, const Call& call);
void plan_replication_pad(Plan& plan, const Call& call);
void plan_one(Plan& plan, const Call& call);
std::optional<Sizes> same_sizes(const Call& call);
std::optional<Sizes> stack_sizes(const Call& call);
std::optional<Sizes> roll_sizes(const Call& call);
std::optional<Sizes> repeat_sizes(const Call& call);
std::optional<Sizes> repeat_interleave_sizes(const Call& call);
std::optional<Sizes> where_sizes(const Call& call);
std::optional<Sizes> triangle_sizes(const Call& call);
std::optional<Sizes> edge_pad_sizes(const Call& call);

// updates.cpp
void plan_index_put(Plan& plan, const Call& call);
void plan_scatter(Plan& plan, const Call& call);
void plan_index_copy(Plan& plan, const Call& call);
void plan_masked_fill(Plan& plan, const Call& call);
void plan_masked_scatter(Plan& plan, const Call& call);
std::optional<Sizes> index_put_sizes(const Call& call);
std::optional<Sizes> scatter_sizes(const Call& call);
std::optional<Sizes> index_copy_sizes(const Call& call);
std::optional<Sizes> masked_sizes(const Call& call);

}  // namespace cann_ops::cann
