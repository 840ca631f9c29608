#include "route/route.h"

#include <tuple>

#include "route/planner.h"

namespace cann_ops::route {

Route only(Step step, cann::Chip chip) {
  const cann::Api api = step.call.api;
  Route route;
  route.verdict = cann::chip_has(chip, api)
                      ? cann::judge(step.call, chip)
                      : cann::Verdict{cann::Engine::kRefused, 0, 0, name(api),
                                      "is not listed for this chip in the vendor's pages"};
  route.steps.push_back(std::move(step));
  return route;
}

Route operator+(Route first, const Route& second) {
  first.steps.insert(first.steps.end(), second.steps.begin(), second.steps.end());
  first.verdict.add(second.verdict);
  return first;
}

Route no_route() {
  return {{}, {cann::Engine::kRefused, INT32_MAX, 0, "CANN", "has no such call", INT32_MAX}};
}

void keep_better(Route& best, Route other) {
  const auto cost = [](const cann::Verdict& verdict) {
    return std::tuple(verdict.slowness(), verdict.kernels, verdict.bytes);
  };
  if (cost(other.verdict) < cost(best.verdict)) {
    best = std::move(other);
  }
}

}  // namespace cann_ops::route
