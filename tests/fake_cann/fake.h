// What the parts of the stand-in for CANN share. It uses none of the product's code or CANN's.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace fake {

using Ints = std::vector<int64_t>;

constexpr int kOk = 0;
constexpr int kInvalidRuntimeArgument = 107000;
constexpr int kNoContext = 107002;
constexpr int kNullArgument = 161001;
constexpr int kInvalidArgument = 161002;
constexpr int kOutOfMemory = 207001;
constexpr int kKernelNotFound = 561003;
constexpr int kPlanningFailed = 561103;

// control.cpp: what tests can see and steer.
std::string soc_name();
// Sets this thread's error text and returns `status`.
int fail(int status, const std::string& text);
// For what would hang or corrupt a real device.
[[noreturn]] void die(const std::string& text);
void count(const std::string& counter, int64_t change = 1);
int64_t counter(const std::string& name);
// `arguments` gives a JSON list, in C order.
void log_launch(const std::string& api, void* stream,
                const std::function<std::string()>& arguments);
// What a test has asked this function to return next, or 0.
int64_t injected(const std::string& function);
void wait_while_held();

// memory.cpp
// Where the stand-in itself can reach [address, address + bytes), which must lie in one live
// allocation, on `device` unless that is negative.
char* reach(const void* address, size_t bytes, int device = -1);

// streams.cpp
int current_device();
int device_of(void* stream);
// Work runs only when something waits for it.
void submit(void* stream, std::function<void()> work);

}  // namespace fake
