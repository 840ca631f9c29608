// Counters, the launch log and injected faults, and the C functions through which tests use them.
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>

#include "fake.h"

namespace {

struct Fault {
  int64_t value;
  int calls_before;
};

struct Control {
  std::mutex mutex;
  std::condition_variable released;
  bool held = false;
  bool logging = false;
  std::string log;
  std::map<std::string, int64_t> counters;
  std::map<std::string, Fault> faults;
};

// Never destroyed: torch_npu calls in from its own destructors.
Control& control() {
  static auto* const instance = new Control;
  return *instance;
}

thread_local std::string error_text;
thread_local std::string returned_text;

}  // namespace

namespace fake {

std::string soc_name() {
  const char* name = std::getenv("FAKE_CANN_SOC");
  return name == nullptr ? "Ascend910B1" : name;
}

int fail(int status, const std::string& text) {
  error_text = text;
  return status;
}

void die(const std::string& text) {
  std::fprintf(stderr, "fake CANN: %s\n", text.c_str());
  std::abort();
}

void count(const std::string& counter, int64_t change) {
  const std::lock_guard lock(control().mutex);
  control().counters[counter] += change;
}

int64_t counter(const std::string& name) {
  const std::lock_guard lock(control().mutex);
  return control().counters[name];
}

void log_launch(const std::string& api, void* stream,
                const std::function<std::string()>& arguments) {
  const std::lock_guard lock(control().mutex);
  if (control().logging) {
    control().log += R"({"api":")" + api + R"(","args":)" + arguments() + R"(,"device":)" +
                     std::to_string(device_of(stream)) + R"(,"stream":)" +
                     std::to_string(reinterpret_cast<uintptr_t>(stream)) + "}\n";
  }
}

int64_t injected(const std::string& function) {
  const std::lock_guard lock(control().mutex);
  const auto fault = control().faults.find(function);
  if (fault == control().faults.end() || fault->second.calls_before-- > 0) {
    return 0;
  }
  const int64_t value = fault->second.value;
  control().faults.erase(fault);
  return value;
}

void wait_while_held() {
  std::unique_lock lock(control().mutex);
  if (!control().released.wait_for(lock, std::chrono::seconds(20),
                                   [] { return !control().held; })) {
    die("something waited for a launch that the test was holding back");
  }
}

}  // namespace fake

extern "C" {

const char* aclGetRecentErrMsg() {
  returned_text = std::exchange(error_text, "");
  return returned_text.empty() ? nullptr : returned_text.c_str();
}

int64_t fake_counter(const char* name) { return fake::counter(name); }

// For measuring the host's side alone: launches are checked and counted, but compute nothing.
void fake_skip_kernels(bool skip) { fake::count("kernels_skipped", skip ? 1 : -1); }

// Turns logging on or off, and returns what was logged so far.
const char* fake_log(bool on) {
  const std::lock_guard lock(control().mutex);
  control().logging = on;
  returned_text = std::exchange(control().log, "");
  return returned_text.c_str();
}

void fake_inject(const char* function, int64_t value, int calls_before) {
  const std::lock_guard lock(control().mutex);
  control().faults[function] = {value, calls_before};
}

// While held, phase 2 blocks, so torch_npu's task queue backs up.
void fake_hold(bool held) {
  const std::lock_guard lock(control().mutex);
  control().held = held;
  control().released.notify_all();
}
}
