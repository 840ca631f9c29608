// Brings tensors to the route code, for the NPU kernels and for explain and audit alike.
#pragma once

#include <ATen/core/ivalue.h>

#include "device/tensors.h"
#include "route/route.h"

namespace cann_ops {

CANN_OPS_EXPORT cann::Dtype cann_dtype(c10::ScalarType dtype);
c10::ScalarType torch_dtype(cann::Dtype dtype);

// The rank is at most kMaxRank.
inline route::Operand operand_of(const at::TensorBase& tensor, int buffer) {
  return {cann_dtype(tensor.scalar_type()),
          tensor.element_size(),
          view_of(tensor),
          {buffer, static_cast<int64_t>(tensor.storage().nbytes())}};
}

// Raises if the chip lacks one of the route's calls, which happens only where it has to reverse.
CANN_OPS_EXPORT void check_chip_has(const route::Route& route, std::string_view op,
                                    std::string_view soc);

// Python receives a record as a dict.
c10::IValue record(std::initializer_list<std::pair<const char*, c10::IValue>> fields);
c10::IValue to_record(const route::Route& route, const cann::Chip& chip);

}  // namespace cann_ops
