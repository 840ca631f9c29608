#include "npu/memory.h"

#include <torch_npu/csrc/core/npu/NPUCachingAllocator.h>

namespace c10_npu {
// Whether any memory was ever marked. Weak, as wheels before 2.10 hide it.
__attribute__((weak, visibility("default"))) bool get_npu_data_unsafe_flag();
}  // namespace c10_npu

namespace cann_ops::npu {

namespace allocator = c10_npu::NPUCachingAllocator;

bool is_safe(const at::TensorBase& tensor) {
  // Without the flag we ask about every tensor, which only torch_npu's own allocator can answer.
  const bool may_be_marked = c10_npu::get_npu_data_unsafe_flag != nullptr
                                 ? c10_npu::get_npu_data_unsafe_flag()
                                 : allocator::name() == "native";
  return !may_be_marked || !tensor.is_privateuseone() || !tensor.has_storage() ||
         allocator::checkBlockIsSafe(tensor.storage().data_ptr());
}

void check_is_safe(const char* op, const at::TensorBase& tensor) {
  TORCH_CHECK(is_safe(tensor), op, ": There is unsafe data in the input tensor. torch_npu marked ",
              "it when the device was restarted; restore it with copy_.");
}

void begin_copy(const at::TensorBase& target, const at::TensorBase& source) {
  if (!is_safe(target) && is_safe(source)) {
    allocator::updateBlockToSafe(target.storage().data_ptr());
  }
}

int64_t misalignment(const at::TensorBase& tensor) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(tensor.storage().data()) % 32);
}

at::Tensor on_aligned_storage(const at::Tensor& tensor) {
  const int64_t ahead = misalignment(tensor);
  if (ahead == 0 || ahead % tensor.element_size() != 0) {
    return tensor;
  }
  char* const start = const_cast<char*>(static_cast<const char*>(tensor.storage().data())) - ahead;
  c10::Storage storage(c10::Storage::use_byte_size_t(), tensor.storage().nbytes() + ahead,
                       {start, tensor.device()});
  at::Tensor aligned = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKey::PrivateUse1, tensor.dtype());
  aligned.unsafeGetTensorImpl()->set_sizes_and_strides(
      tensor.sizes(), tensor.strides(), tensor.storage_offset() + ahead / tensor.element_size());
  return aligned;
}

}  // namespace cann_ops::npu
