// The two-phase aclnn call, in order with torch_npu's own work and without a sync.
#pragma once

#include <c10/core/Allocator.h>

#include <tuple>

#include "npu/aclnn/descriptors.h"

namespace cann_ops::aclnn {

// What must live from phase 1 until phase 2 returns.
struct PendingLaunch {
  virtual ~PendingLaunch() = default;
  virtual void release_descriptors() = 0;

  Owned<aclOpExecutor> executor;
  uint64_t workspace_size = 0;
};

// The current stream, with its core limits applied to this thread for phase 1.
void* prepare_thread();

// From the allocator behind at::empty, without the cost of a tensor. torch_npu's
// allocate_workspace draws on another pool.
c10::DataPtr take_workspace(std::string_view api, uint64_t size);

// aclrtMemsetAsync on the current stream, in order with the aclnn calls.
void set_bytes(void* first, int64_t count, uint8_t value);

// Takes the workspace and hands phase 2 to torch_npu's task queue. `api` outlives the queue.
void enqueue(const std::string& api, Execute* execute, std::shared_ptr<PendingLaunch> pending,
             void* stream);

// Calls `op` on the current device and stream. Each argument is a TensorView, a list of ints,
// a Scalar, or a plain number.
template <class Op, class... Arguments>
void launch(const Op& op, const Arguments&... arguments) {
  using Descriptors = std::tuple<decltype(describe(op.name, arguments))...>;
  struct LaunchWithDescriptors : PendingLaunch {
    // The executor refers to the descriptors, so it goes first.
    ~LaunchWithDescriptors() override { executor.reset(); }
    void release_descriptors() override { descriptors = {}; }
    Descriptors descriptors;
  };

  void* stream = prepare_thread();
  auto pending = std::make_shared<LaunchWithDescriptors>();
  pending->descriptors = Descriptors{describe(op.name, arguments)...};
  aclOpExecutor* executor = nullptr;
  const auto phase_one = [&](const auto&... descriptor) {
    return op.plan(descriptor.get()..., &pending->workspace_size, &executor);
  };
  check_status(op.plan_name, std::apply(phase_one, pending->descriptors));
  pending->executor.reset(executor);
  enqueue(op.name, op.execute, std::move(pending), stream);
}

}  // namespace cann_ops::aclnn
