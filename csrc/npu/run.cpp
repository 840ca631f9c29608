#include "npu/run.h"

#include <atomic>
#include <map>

#include "device/tensors.h"
#include "npu/aclnn/launch.h"

namespace cann_ops::npu {
namespace {

using cann::Api;

aclnn::TensorView view_in(void* storage, const cann::Tensor& tensor) {
  return {storage,
          tensor.storage,
          static_cast<int>(tensor.dtype),
          tensor.view.offset,
          as_array(tensor.view.sizes),
          as_array(tensor.view.strides)};
}

// Each operator is looked up on first use, since a chip may lack the others.
void launch(const cann::Call& call, void* from, void* to) {
  const aclnn::TensorView source = view_in(from, call.source);
  const aclnn::TensorView target = view_in(to, call.target);
  const aclnn::Scalar fill{call.fill, target.dtype};
  switch (call.api) {
    case Api::kSliceV2: {
      static const aclnn::SliceV2 op(name(call.api));
      return aclnn::launch(op, source, as_array(call.starts), as_array(call.ends),
                           as_array(call.axes), as_array(call.steps), target);
    }
    case Api::kFlip: {
      static const aclnn::Flip op(name(call.api));
      return aclnn::launch(op, source, as_array(call.axes), target);
    }
    case Api::kCopy: {
      static const aclnn::InplaceCopy op(name(call.api));
      return aclnn::launch(op, target, source);
    }
    case Api::kZero: {
      static const aclnn::InplaceZero op(name(call.api));
      return aclnn::launch(op, target);
    }
    case Api::kFill: {
      static const aclnn::InplaceFillScalar op(name(call.api));
      return aclnn::launch(op, target, fill);
    }
    case Api::kPad: {
      static const aclnn::ConstantPadNd op(name(call.api));
      return aclnn::launch(op, source, c10::IntArrayRef(call.numbers.data(), call.numbers.size()),
                           fill, target);
    }
    case Api::kMemset:
      return aclnn::set_bytes(static_cast<char*>(to) + target.offset, call.target.count(),
                              static_cast<uint8_t>(call.fill));
    default:
      TORCH_INTERNAL_ASSERT(false, "no route calls ", name(call.api));
  }
}

}  // namespace

void require(Api api) {
  static std::atomic<uint64_t> found = uint64_t{1} << static_cast<int>(Api::kMemset);
  const uint64_t bit = uint64_t{1} << static_cast<int>(api);
  if ((found & bit) == 0) {
    aclnn::find_function(name(api));
    aclnn::find_function(c10::str(name(api), "GetWorkspaceSize").c_str());
    found |= bit;
  }
}

void run(const route::Route& route, const at::TensorBase& input, const at::TensorBase& output) {
  // The output comes first, since it may share a copy-on-write storage with the input, and move it.
  // The input stays shared: CANN does not write to it.
  void* const written = output.storage().mutable_data();
  void* const read = const_cast<void*>(input.storage().data());
  std::map<int, c10::DataPtr> scratch;
  const auto address = [&](const route::Buffer& buffer, Api api) {
    if (buffer.id <= route::kOutput) {
      return buffer.id == route::kInput ? read : written;
    }
    c10::DataPtr& memory = scratch[buffer.id];
    if (!memory) {
      memory = aclnn::take_workspace(name(api), buffer.bytes);
    }
    return memory.get();
  };
  for (auto step = route.steps.begin(); step != route.steps.end(); ++step) {
    launch(step->call, address(step->from, step->call.api), address(step->to, step->call.api));
    const int id = step->from.id;
    const auto needs_it = [id](const route::Step& later) {
      return later.from.id == id || later.to.id == id;
    };
    if (std::none_of(step + 1, route.steps.end(), needs_it)) {
      scratch.erase(id);  // whatever reuses the block is behind this launch on the same stream
    }
  }
}

}  // namespace cann_ops::npu
