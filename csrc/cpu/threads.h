// torch's own thread pool.
#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace cann_ops::cpu {

int64_t thread_count();

// Calls work(begin, end) on parts of [0, count), each on a thread and none shorter than `grain`.
void share_out(int64_t count, int64_t grain, c10::function_ref<void(int64_t, int64_t)> work);

}  // namespace cann_ops::cpu
