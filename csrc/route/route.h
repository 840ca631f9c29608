// Turns a window, a dtype and a chip into aclnn calls. These are pure functions: the NPU kernels
// run their result, and torch_cann_ops.explain prints it on any machine.
#pragma once

#include <optional>

#include "cann/chip.h"
#include "window/window.h"

namespace cann_ops::route {

struct Input {
  DataType dtype;
  int64_t width;           // of an element, in bytes
  int64_t offset;          // into the storage, in elements
  const int64_t* strides;  // in elements
};

// The scratch buffer is as large as the window.
enum class Buffer : uint8_t { kInput, kScratch, kOutput };

// A buffer as CANN is told about it. Offset and strides count elements of the call's dtype.
struct Operand {
  Buffer buffer = Buffer::kOutput;
  int64_t offset = 0;
  Shape<int64_t> sizes;
  Shape<int64_t> strides;
};

// How a call's bytes are labelled. The ops only move bytes, so any label that fits is exact.
struct Label {
  DataType dtype = DataType::kOther;
  int64_t width = 0;
  const char* reason = "";
};

struct Call {
  Api api = Api::kCopy;
  const char* reason = "";
  Label label;
  Operand source;  // not for kZero
  Operand target;
  Shape<int64_t> axes;  // for kFlip and kSliceV2
  Shape<int64_t> starts;
  Shape<int64_t> ends;
  Shape<int64_t> steps;
};

using Route = InlineVector<Call, 3>;

// Both give nothing where the window reverses an axis and the chip has no flip.
CANN_OPS_EXPORT std::optional<Route> plan_read(const Window<int64_t>& window, const Input& input,
                                               const Chip& chip);
CANN_OPS_EXPORT std::optional<Route> plan_write(const Window<int64_t>& window, const Input& values,
                                                const Chip& chip);

}  // namespace cann_ops::route
