#include "aten/cure.h"

#include "aten/backend.h"
#include "aten/operands.h"

namespace cann_ops::aten {
namespace {

bool writes_part_of_a_buffer(const route::Route& route) {
  return std::any_of(route.steps.begin(), route.steps.end(), [](const route::Step& step) {
    return step.call.target.count() != step.call.target.storage;
  });
}

// torch_npu reports an earlier launch's failure once, at a later call, and then drops all work
// silently. Most such reports are no c10::Error. One of memory is, and only its text tells.
bool is_from_an_earlier_launch(const c10::Error& error) {
  return error.msg().find("The Inner error is reported as above") != std::string::npos;
}

}  // namespace

MaybeRoute better_route(const route::Route& native, cann::Chip chip, bool writes,
                        c10::function_ref<MaybeRoute()> cure) {
  if (native.verdict.engine < cann::Engine::kAiCpu || chip == cann::Chip::kUnknown) {
    return std::nullopt;
  }
  MaybeRoute route = cure();
  if (!route || route->verdict.engine == cann::Engine::kUnknown ||
      route->verdict.engine == cann::Engine::kRefused ||
      route->verdict.slowness() >= native.verdict.slowness()) {
    return std::nullopt;
  }
  // On the 310P a partial write is reported to damage the next element, which only speed does not
  // repay.
  const bool is_risky = chip == cann::Chip::k310P && (writes || writes_part_of_a_buffer(*route));
  return is_risky && native.verdict.engine != cann::Engine::kRefused ? std::nullopt
                                                                     : std::move(route);
}

bool try_route(const route::Route& route, const char* op, Switch& state,
               c10::function_ref<void()> run) {
  if (!torch_npu_calls_aclnn()) {
    return false;
  }
  try {
    for (const route::Step& step : route.steps) {
      npu_backend()->require(step.call.api);
    }
    CANN_OPS_SHOW_IN_PROFILE();
    run();
  } catch (const c10::IndexError&) {
    return false;  // the caller's fault, which the native op reports in the caller's own shapes
  } catch (const c10::Error& error) {
    if (is_from_an_earlier_launch(error)) {
      throw;
    }
    if (!state.has_warned.exchange(true)) {
      TORCH_WARN(
          "torch_cann_ops could not serve a call of ", op, ", so torch_npu runs it. To stop ",
          "trying, name the op in enable(exclude=...) or TORCH_CANN_OPS_EXCLUDE. This is said ",
          "once. The cause: ", error.what_without_backtrace());
    }
    return false;
  }
  ++state.calls_taken;
  return true;
}

}  // namespace cann_ops::aten
