// Writes a target that has short runs under several gaps, such as x[..., 1:60:3], a column at a
// time.
#include "route/planner.h"

namespace cann_ops::route {
namespace {

// A launch on the AI Core takes about 7 microseconds in a public profile. We estimate that the AI
// CPU moves 1,024 strided elements in no less. docs/enable.md has the reasons.
constexpr int64_t kLeastColumn = 1024;
constexpr int64_t kMostColumns = 64;

Operand column_of(Operand operand, size_t dim, int64_t index) {
  operand.view.offset += index * operand.view.strides[dim];
  operand.view.sizes[dim] = 1;
  return operand;
}

// `plan(dim, index)` gives the route of one column.
template <class PlanColumn>
Route in_columns(const Shape<int64_t>& sizes, const PlanColumn& plan) {
  Route best = no_route();
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] > 1 && sizes[dim] <= kMostColumns &&
        product(sizes) / sizes[dim] >= kLeastColumn) {
      Route route;
      for (int64_t index = 0; index < sizes[dim] && route.on_ai_core(); ++index) {
        route = std::move(route) + plan(dim, index);
      }
      if (route.on_ai_core()) {
        keep_better(best, std::move(route));
      }
    }
  }
  return best;
}

}  // namespace

Route copy_in_columns(const Operand& source, const Operand& target, const cann::Chip& chip) {
  return in_columns(target.view.sizes, [&](size_t dim, int64_t index) {
    return Planner(chip).one_call(column_of(source, dim, index), column_of(target, dim, index),
                                  "the AI Core can write one column at a time");
  });
}

Route fill_in_columns(const Operand& target, const Fill& fill, const cann::Chip& chip) {
  return in_columns(target.view.sizes, [&](size_t dim, int64_t index) {
    return Planner(chip).fill(column_of(target, dim, index), fill);
  });
}

}  // namespace cann_ops::route
