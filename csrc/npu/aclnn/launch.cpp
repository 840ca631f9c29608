#include "npu/aclnn/launch.h"

#include <torch_npu/csrc/core/npu/NPUCachingAllocator.h>
#include <torch_npu/csrc/core/npu/NPUStream.h>
#include <torch_npu/csrc/framework/OpCommand.h>

// These apply per-stream core limits. Weak, as only newer torch_npu wheels export them.
__attribute__((weak)) aclrtStream GetAclStream();
__attribute__((weak)) void InitExecSubTheadCtx(aclrtStream stream);

namespace cann_ops::aclnn {

c10::DataPtr take_workspace(std::string_view api, uint64_t size) {
  try {
    return size == 0 ? c10::DataPtr() : c10_npu::NPUCachingAllocator::get()->allocate(size);
  } catch (const c10::OutOfMemoryError& error) {
    TORCH_CHECK_WITH(OutOfMemoryError, false, api, " needs ", size,
                     " bytes of workspace. Free device memory, or work on a smaller tensor.\n",
                     error.what_without_backtrace());
  }
}

void* prepare_thread() {
  // A torch_npu op that threw in phase 1 leaves its cache key behind, and CANN would file our
  // plan under it.
  if (base_api().forget_cache_key != nullptr) {
    base_api().forget_cache_key();
  }
  // Without `false`, asking for the stream drains the task queue.
  return GetAclStream != nullptr ? GetAclStream() : c10_npu::getCurrentNPUStream().stream(false);
}

void set_bytes(void* first, int64_t count, uint8_t value) {
  using Memset = int(void* first, size_t room, int32_t value, size_t count, void* stream);
  static const std::string& api = kept_for_ever("aclrtMemsetAsync");
  static auto* const set = reinterpret_cast<Memset*>(find_runtime_function(api.c_str()));
  TORCH_CHECK(set != nullptr, "cannot call ", api, ": libascendcl.so lacks it. Reinstall CANN.");
  at_npu::native::OpCommand::RunOpApiV2(api, [=, stream = prepare_thread()] {
    check_status(api, set(first, count, value, count, stream));
    return 0;
  });
}

void enqueue(const std::string& api, Execute* execute, std::shared_ptr<PendingLaunch> pending,
             void* stream) {
  // Freed on return: whatever reuses the block is behind this launch on the same stream.
  const c10::DataPtr workspace = take_workspace(api, pending->workspace_size);
  void* memory = workspace.get();
  // torch_npu copies or moves the closure, and may keep it long after its one run. So it shares
  // the launch, holds no tensor, and releases the descriptors itself.
  at_npu::native::OpCommand::RunOpApiV2(
      api, [&api, execute, pending = std::move(pending), memory, stream] {
        if (InitExecSubTheadCtx != nullptr) {
          InitExecSubTheadCtx(stream);
        }
        const int status =
            execute(memory, pending->workspace_size, pending->executor.release(), stream);
        pending->release_descriptors();
        check_status(api, status);
        return 0;
      });
}

}  // namespace cann_ops::aclnn
