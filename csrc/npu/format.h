#pragma once

#include <ATen/core/Tensor.h>
#include <torch_npu/csrc/core/NPUStorageImpl.h>
#include <torch_npu/csrc/core/npu/NPUFormat.h>

#include <cstring>

namespace cann_ops::npu {

// As at::empty, less the trip through the dispatcher. Without keep_format, torch_npu warns.
inline at::Tensor empty_plain(c10::IntArrayRef sizes, const at::TensorOptions& options) {
  return at_npu::native::empty_with_format(sizes, options, ACL_FORMAT_ND, /*keep_format=*/true);
}

inline torch_npu::NPUStorageDesc& stored_as(const at::TensorBase& tensor) {
  return static_cast<torch_npu::NPUStorageImpl*>(tensor.storage().unsafeGetStorageImpl())
      ->npu_desc_;
}

// Memory from DLPack or from_blob has a plain storage, with no format to read. torch_npu does not
// export the type, so its name is compared.
inline bool has_foreign_storage(const at::TensorBase& tensor) {
  const c10::StorageImpl& storage = *tensor.storage().unsafeGetStorageImpl();
  return std::strcmp(typeid(storage).name(), "N9torch_npu14NPUStorageImplE") != 0;
}

inline bool has_plain_format(const at::TensorBase& tensor) {
  if (has_foreign_storage(tensor)) {
    return true;
  }
  const aclFormat format = stored_as(tensor).npu_format_;
  return format == ACL_FORMAT_ND || format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NHWC ||
         format == ACL_FORMAT_NCDHW;
}

// Describes a contiguous tensor's storage as at::empty would have. torch.save reads this.
inline void describe_storage(const at::TensorBase& tensor) {
  torch_npu::NPUStorageDesc& stored = stored_as(tensor);
  if (stored.base_sizes_.size() != tensor.sizes().size()) {
    stored.npu_format_ = stored.origin_format_ = tensor.dim() == 4   ? ACL_FORMAT_NCHW
                                                 : tensor.dim() == 5 ? ACL_FORMAT_NCDHW
                                                                     : ACL_FORMAT_ND;
  }
  stored.data_type_ = tensor.dtype();
  stored.base_sizes_.assign(tensor.sizes().begin(), tensor.sizes().end());
  stored.base_strides_.assign(tensor.strides().begin(), tensor.strides().end());
  stored.storage_sizes_ = stored.base_sizes_;
}

// aclnn neither refuses nor converts a private format such as FRACTAL_NZ: it returns scrambled
// values. Plain formats are left alone, because npu_format_cast would retag them in place.
inline at::Tensor in_plain_format(const char* op, const at::Tensor& tensor) {
  if (has_plain_format(tensor)) {
    return tensor;
  }
  const torch_npu::NPUStorageDesc& stored = stored_as(tensor);
  // torch_npu converts a view through the old aclop path or not at all, so convert its base.
  TORCH_CHECK(stored.data_type_ == tensor.dtype(), op, ": an input in a private format must have ",
              "the dtype that it was stored with, ", stored.data_type_, ", but got ",
              tensor.dtype());
  const at::Tensor base = tensor.tensor_data();
  base.unsafeGetTensorImpl()->set_sizes_and_strides(stored.base_sizes_, stored.base_strides_, 0);
  base._set_conj(false);
  base._set_neg(false);
  return at_npu::native::npu_format_cast(base, ACL_FORMAT_ND)
      .as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset());
}

}  // namespace cann_ops::npu
