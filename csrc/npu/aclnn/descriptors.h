// Owning handles for what CANN allocates, so that no error path leaks.
#pragma once

#include <c10/util/ArrayRef.h>

#include <memory>
#include <type_traits>

#include "npu/aclnn/api.h"
#include "npu/aclnn/status.h"

namespace cann_ops::aclnn {

struct Destroy {
  void operator()(aclTensor* tensor) const { base_api().destroy_tensor(tensor); }
  void operator()(aclIntArray* array) const { base_api().destroy_int_array(array); }
  void operator()(aclScalar* scalar) const { base_api().destroy_scalar(scalar); }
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

// One element, of at most eight bytes, in the low bytes of `bits`.
struct Scalar {
  uint64_t bits;
  int dtype;  // an aclDataType
};

template <class T>
Owned<T> own(T* created, const std::string& api, const char* creator) {
  if (created == nullptr) {
    raise_null_descriptor(api, creator);
  }
  return Owned<T>(created);
}

// Descriptors copy their arrays and borrow the data.
inline Owned<aclTensor> describe(const std::string& api, const TensorView& view) {
  constexpr int kFormatNd = 2;
  return own(base_api().create_tensor(view.sizes.data(), view.sizes.size(), view.dtype,
                                      view.strides.data(), view.offset, kFormatNd,
                                      &view.storage_size, 1, view.storage),
             api, "aclCreateTensor");
}

inline Owned<aclIntArray> describe(const std::string& api, c10::IntArrayRef values) {
  return own(base_api().create_int_array(values.data(), values.size()), api, "aclCreateIntArray");
}

inline Owned<aclScalar> describe(const std::string& api, Scalar scalar) {
  return own(base_api().create_scalar(&scalar.bits, scalar.dtype), api, "aclCreateScalar");
}

// A number or a flag goes to CANN as it is.
template <class T>
struct Plain {
  T value;
  T get() const { return value; }
};

template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
Plain<T> describe(const std::string& /*api*/, T value) {
  return {value};
}

}  // namespace cann_ops::aclnn
