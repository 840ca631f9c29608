// torch's own thread pool, and when to keep out of it.
#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace cann_ops::cpu {

// The least work, in bytes of output, that repays waking a thread.
constexpr int64_t kGrainBytes = 32 * int64_t{1024};

// torch's CPU loops stay on the calling thread for up to this many elements.
constexpr int64_t kSerialElements = 32768;

int64_t thread_count();

// A forked child inherits OpenMP's record of its threads but not the threads, so a parallel region
// can wait there for ever.
bool is_forked_child();

// While it lives, and if it `applies`, this thread's work stays on it: ours, and torch's.
class OneThread {
 public:
  explicit OneThread(bool applies);
  ~OneThread();
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;

 private:
  int threads_before_;
};

// Calls work(begin, end) on parts of [0, count), each on a thread and none shorter than `grain`.
void share_out(int64_t count, int64_t grain, c10::function_ref<void(int64_t, int64_t)> work);

}  // namespace cann_ops::cpu
