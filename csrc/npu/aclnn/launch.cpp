#include "npu/aclnn/launch.h"

#include <torch_npu/csrc/core/npu/NPUCachingAllocator.h>
#include <torch_npu/csrc/core/npu/NPUStream.h>
#include <torch_npu/csrc/framework/OpCommand.h>

// These apply per-stream core limits. Weak, as only newer torch_npu wheels export them.
__attribute__((weak)) aclrtStream GetAclStream();
__attribute__((weak)) void InitExecSubTheadCtx(aclrtStream stream);

namespace cann_ops::aclnn {
namespace {

// The allocator behind at::empty, without the cost of a tensor. torch_npu's allocate_workspace
// draws on another pool.
c10::DataPtr take_workspace(const std::string& api, uint64_t size) {
  try {
    return size == 0 ? c10::DataPtr() : c10_npu::NPUCachingAllocator::get()->allocate(size);
  } catch (const c10::OutOfMemoryError& error) {
    TORCH_CHECK_WITH(OutOfMemoryError, false, api, " needs ", size,
                     " bytes of workspace. Free device memory, or work on a smaller tensor.\n",
                     error.what_without_backtrace());
  }
}

}  // namespace

void* prepare_thread() {
  // A torch_npu op that threw in phase 1 leaves its cache key behind, and CANN would file our
  // plan under it.
  if (base_api().forget_cache_key != nullptr) {
    base_api().forget_cache_key();
  }
  // Without `false`, asking for the stream drains the task queue.
  return GetAclStream != nullptr ? GetAclStream() : c10_npu::getCurrentNPUStream().stream(false);
}

void enqueue(const std::string& api, Execute* execute, std::shared_ptr<Plan> plan, void* stream) {
  // Freed on return: whatever reuses the block is behind this launch on the same stream.
  const c10::DataPtr workspace = take_workspace(api, plan->workspace_size);
  void* memory = workspace.get();
  // torch_npu copies or moves the closure, and may keep it long after its one run. So it shares
  // the plan, holds no tensor, and releases the descriptors itself.
  at_npu::native::OpCommand::RunOpApiV2(
      api, [&api, execute, plan = std::move(plan), memory, stream] {
        if (InitExecSubTheadCtx != nullptr) {
          InitExecSubTheadCtx(stream);
        }
        const int status = execute(memory, plan->workspace_size, plan->executor.release(), stream);
        plan->release_descriptors();
        check_status(api, status);
        return 0;
      });
}

}  // namespace cann_ops::aclnn
