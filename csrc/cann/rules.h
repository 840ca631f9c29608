// The rules that api.cpp puts in its table. A plan_ function follows the call's phase 1. A _sizes
// function gives the shape of its result, or nothing for bad arguments.
#pragma once

#include "cann/plan.h"

namespace cann_ops::cann {

// Room for a result of too many axes.
using Sizes = InlineVector<int64_t, 2 * kMaxRank>;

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
std::optional<Sizes> index_sizes(const Call& call);
std::optional<Sizes> gather_sizes(const Call& call);
std::optional<Sizes> index_select_sizes(const Call& call);

// cat.cpp
void plan_cat(Plan& plan, const Call& call);
std::optional<Sizes> cat_sizes(const Call& call);

}  // namespace cann_ops::cann
