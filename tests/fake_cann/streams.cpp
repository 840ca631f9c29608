// Streams, events and captured graphs. Work runs as late as it can: when something waits for it.
#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "fake.h"

namespace {

using Work = std::function<void()>;
using Graph = std::vector<Work>;
using Clock = std::chrono::steady_clock;

constexpr int kCapturedStream = 107027;

struct Stream {
  int device;
  int id;
  std::deque<Work> pending{};
  uint64_t done = 0;
  Graph* capture = nullptr;

  uint64_t submitted() const { return done + pending.size(); }
  void run_until(uint64_t position) {
    while (done < position) {
      const Work work = std::move(pending.front());
      pending.pop_front();
      ++done;
      work();
    }
  }
};

struct Event {
  Stream* stream = nullptr;
  uint64_t position = 0;
  std::shared_ptr<Clock::time_point> time;

  void wait() const {
    if (stream != nullptr) {
      stream->run_until(position);
    }
  }
};

struct Streams {
  std::recursive_mutex mutex;
  std::deque<Stream> all;
};

Streams& streams() {
  static auto* const instance = new Streams;
  return *instance;
}

auto locked() { return std::unique_lock(streams().mutex); }

}  // namespace

int fake::device_of(void* stream) { return static_cast<Stream*>(stream)->device; }

void fake::submit(void* stream, Work work) {
  const auto lock = locked();
  auto* queue = static_cast<Stream*>(stream);
  if (queue->capture != nullptr) {
    queue->capture->push_back(std::move(work));
  } else {
    queue->pending.push_back(std::move(work));
  }
}

extern "C" {

int aclrtCreateStream(Stream** stream) {
  const auto lock = locked();
  *stream = &streams().all.emplace_back(
      Stream{fake::current_device(), static_cast<int>(streams().all.size())});
  return fake::kOk;
}

int aclrtCreateStreamWithConfig(Stream** stream, uint32_t /*priority*/, uint32_t /*flags*/) {
  return aclrtCreateStream(stream);
}

int aclrtStreamGetId(Stream* stream, int32_t* id) {
  *id = stream->id;
  return fake::kOk;
}

int aclrtSynchronizeStream(Stream* stream) {
  const auto lock = locked();
  fake::count("syncs");
  if (stream->capture != nullptr) {
    return fake::fail(kCapturedStream, "EE9999: a stream cannot be waited for during capture");
  }
  stream->run_until(stream->submitted());
  return fake::kOk;
}

int aclrtSynchronizeStreamWithTimeout(Stream* stream, int32_t /*timeout*/) {
  return aclrtSynchronizeStream(stream);
}

// Newest stream first, so that work on a side stream that needs an order must ask for it.
int aclrtSynchronizeDevice() {
  const auto lock = locked();
  fake::count("syncs");
  for (auto stream = streams().all.rbegin(); stream != streams().all.rend(); ++stream) {
    if (stream->device == fake::current_device()) {
      stream->run_until(stream->submitted());
    }
  }
  return fake::kOk;
}

int aclrtSynchronizeDeviceWithTimeout(int32_t /*timeout*/) { return aclrtSynchronizeDevice(); }

int aclrtStreamQuery(Stream* stream, int* busy) {
  const auto lock = locked();
  *busy = stream->pending.empty() ? 0 : 1;
  return fake::kOk;
}

int aclrtCreateEventWithFlag(Event** event, uint32_t /*flags*/) {
  *event = new Event;
  return fake::kOk;
}

int aclrtCreateEventExWithFlag(Event** event, uint32_t flags) {
  return aclrtCreateEventWithFlag(event, flags);
}

int aclrtDestroyEvent(Event* event) {
  delete event;
  return fake::kOk;
}

int aclrtRecordEvent(Event* event, Stream* stream) {
  const auto lock = locked();
  const auto time = std::make_shared<Clock::time_point>();
  fake::submit(stream, [time] { *time = Clock::now(); });
  *event = {stream, stream->submitted(), time};
  return fake::kOk;
}

int aclrtStreamWaitEvent(Stream* stream, Event* event) {
  const auto lock = locked();
  fake::submit(stream, [recorded = *event] { recorded.wait(); });
  return fake::kOk;
}

int aclrtSynchronizeEvent(Event* event) {
  const auto lock = locked();
  fake::count("syncs");
  event->wait();
  return fake::kOk;
}

int aclrtQueryEventStatus(Event* event, int* complete) {
  const auto lock = locked();
  *complete = event->stream == nullptr || event->stream->done >= event->position ? 1 : 0;
  return fake::kOk;
}

int aclrtEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  const auto lock = locked();
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return fake::kOk;
}

int aclmdlRICaptureBegin(Stream* stream, int /*mode*/) {
  const auto lock = locked();
  stream->capture = new Graph;
  return fake::kOk;
}

int aclmdlRICaptureGetInfo(Stream* stream, int* active, Graph** graph) {
  const auto lock = locked();
  *active = stream->capture == nullptr ? 0 : 1;
  if (graph != nullptr) {
    *graph = stream->capture;
  }
  return fake::kOk;
}

int aclmdlRICaptureEnd(Stream* stream, Graph** graph) {
  const auto lock = locked();
  *graph = std::exchange(stream->capture, nullptr);
  return fake::kOk;
}

int aclmdlRIExecuteAsync(Graph* graph, Stream* stream) {
  fake::count("replays");
  for (const Work& work : *graph) {
    fake::submit(stream, work);
  }
  return fake::kOk;
}

int aclmdlRIDestroy(Graph* graph) {
  delete graph;
  return fake::kOk;
}
}
