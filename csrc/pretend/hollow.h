// A dry run. A large floating-point storage is hollow: it is mapped and never touched. A call on
// one computes nothing, and takes its results' layout from the Meta kernel. All else runs.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace cann_ops::pretend {

// A hollow tensor of the host carries this key, which torch has no use for, and so reaches us.
constexpr c10::DispatchKey kHollowKey = c10::DispatchKey::CustomRNGKeyId;
inline std::atomic<size_t> least_hollow = 0;  // bytes

inline bool is_inexact(at::ScalarType dtype) {
  return at::isFloatingType(dtype) || at::isComplexType(dtype);
}

bool is_dry();
bool is_hollow(const at::Tensor& x);

// In a dry run, the host does not pay for a large one until it is touched.
c10::DataPtr host_memory(size_t size);

// Runs the CPU's kernel for a call on the host's tensors, unless a dry run skips it.
void run_or_skip(const c10::OperatorHandle& op, torch::jit::Stack* stack);

}  // namespace cann_ops::pretend
