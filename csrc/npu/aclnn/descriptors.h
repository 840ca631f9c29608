// Owning handles for what CANN allocates, so that no error path leaks.
#pragma once

#include <c10/util/ArrayRef.h>

#include <memory>

#include "npu/aclnn/api.h"
#include "npu/aclnn/status.h"

namespace cann_ops::aclnn {

struct Destroy {
  void operator()(aclTensor* tensor) const { base_api().destroy_tensor(tensor); }
  void operator()(aclIntArray* array) const { base_api().destroy_int_array(array); }
  void operator()(aclOpExecutor* executor) const {
    if (base_api().destroy_executor != nullptr) {
      base_api().destroy_executor(executor);
    }
  }
};

template <class T>
using Owned = std::unique_ptr<T, Destroy>;

// A strided view of device memory. Everything but `storage` counts elements.
struct TensorView {
  void* storage;  // its base, which CANN needs aligned to 32 bytes
  int64_t storage_size;
  int dtype;  // an aclDataType
  int64_t offset;
  c10::IntArrayRef sizes;
  c10::IntArrayRef strides;
};

// Descriptors copy their arrays and borrow the data.
inline Owned<aclTensor> describe(const std::string& api, const TensorView& view) {
  constexpr int kFormatNd = 2;
  Owned<aclTensor> tensor(base_api().create_tensor(view.sizes.data(), view.sizes.size(), view.dtype,
                                                   view.strides.data(), view.offset, kFormatNd,
                                                   &view.storage_size, 1, view.storage));
  if (!tensor) {
    raise_null_descriptor(api, "aclCreateTensor");
  }
  return tensor;
}

inline Owned<aclIntArray> describe(const std::string& api, c10::IntArrayRef values) {
  Owned<aclIntArray> array(base_api().create_int_array(values.data(), values.size()));
  if (!array) {
    raise_null_descriptor(api, "aclCreateIntArray");
  }
  return array;
}

}  // namespace cann_ops::aclnn
