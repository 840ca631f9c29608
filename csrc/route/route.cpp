#include "route/route.h"

#include <tuple>

#include "route/planner.h"

namespace cann_ops::route {

Route only(Step step, const cann::Chip& chip) {
  const cann::Api api = step.call.api;
  Route route;
  route.verdict = chip.has(api)
                      ? cann::judge(step.call, chip)
                      : cann::Verdict{cann::Engine::kRefused,
                                      0,
                                      0,
                                      name(api),
                                      {cann::Cause::kMissingCall,
                                       "is not listed for this chip in the vendor's pages"}};
  route.steps.push_back(std::move(step));
  return route;
}

Route operator+(Route first, const Route& second) {
  first.steps.insert(first.steps.end(), second.steps.begin(), second.steps.end());
  first.verdict.add(second.verdict);
  return first;
}

Route no_route() {
  return {{},
          {cann::Engine::kRefused,
           INT32_MAX,
           0,
           "CANN",
           {cann::Cause::kMissingCall, "has no such call"},
           INT32_MAX}};
}

bool keep_better(Route& best, Route other) {
  const auto cost = [](const cann::Verdict& verdict) {
    return std::tuple(verdict.slowness(), verdict.kernels, verdict.bytes);
  };
  const bool is_better = cost(other.verdict) < cost(best.verdict);
  if (is_better) {
    best = std::move(other);
  }
  return is_better;
}

}  // namespace cann_ops::route
