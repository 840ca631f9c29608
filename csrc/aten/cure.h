// When a route of ours replaces torch_npu's calls, and the way back to those if it fails.
#pragma once

#include <c10/util/FunctionRef.h>

#include "aten/switch.h"
#include "route/route.h"

namespace cann_ops::aten {

using MaybeRoute = std::optional<route::Route>;

// The route that `cure` gives, if enable() takes it instead of the native one. `writes` says that
// the op changes a tensor in place.
MaybeRoute better_route(const route::Route& native, cann::Chip chip, bool writes,
                        c10::function_ref<MaybeRoute()> cure);

// Calls `run`, which follows the route. Gives false if the native op must run after all. Only a
// route's last call writes to a caller's tensor, so that is then as it was.
bool try_route(const route::Route& route, const char* op, Switch& state,
               c10::function_ref<void()> run);

}  // namespace cann_ops::aten
