// The ops on the NPU: plan a route, then launch its calls.
#include <c10/core/DeviceGuard.h>

#include "device/routing.h"
#include "device/tensors.h"
#include "npu/aclnn/launch.h"
#include "npu/format.h"
#include "ops/all.h"

namespace cann_ops::npu {
namespace {

struct Soc {
  std::string name;
  route::Chip chip;
};

// All the devices of one host are the same chip.
const Soc& this_soc() {
  static const Soc soc = [] {
    const char* name = aclnn::ask_runtime("aclrtGetSocName");
    TORCH_CHECK(name != nullptr, "aclrtGetSocName returned null. Check `npu-smi info`.");
    return Soc{name, route::identify_chip(name)};
  }();
  return soc;
}

class Buffers {
 public:
  Buffers(const at::Tensor& input, const at::Tensor& output, const Window<int64_t>& window)
      : input_(input), output_(output), window_(window) {}

  aclnn::TensorView view(const route::Operand& view, const route::Label& label) {
    const c10::Storage& storage = tensor(view.buffer).storage();
    // data() leaves a copy-on-write input shared; CANN does not write to it.
    return {const_cast<void*>(storage.data()),
            static_cast<int64_t>(storage.nbytes()) / label.width,
            static_cast<int>(label.dtype),
            view.offset,
            as_array(view.sizes),
            as_array(view.strides)};
  }

 private:
  const at::Tensor& tensor(route::Buffer buffer) {
    if (buffer != route::Buffer::kScratch) {
      return buffer == route::Buffer::kInput ? input_ : output_;
    }
    if (!scratch_.defined()) {
      scratch_ = empty_plain(as_array(lengths(window_)), output_.options());
    }
    return scratch_;
  }

  const at::Tensor& input_;
  const at::Tensor& output_;
  const Window<int64_t>& window_;
  at::Tensor scratch_;
};

// Each operator is looked up on first use, since a chip may lack the others.
void launch(const route::Call& call, Buffers& buffers) {
  const aclnn::TensorView target = buffers.view(call.target, call.label);
  const aclnn::TensorView source = buffers.view(call.source, call.label);
  switch (call.api) {
    case route::Api::kSliceV2: {
      static const aclnn::SliceV2 op(name(call.api));
      return aclnn::launch(op, source, as_array(call.starts), as_array(call.ends),
                           as_array(call.axes), as_array(call.steps), target);
    }
    case route::Api::kFlip: {
      static const aclnn::Flip op(name(call.api));
      return aclnn::launch(op, source, as_array(call.axes), target);
    }
    case route::Api::kCopy: {
      static const aclnn::InplaceCopy op(name(call.api));
      return aclnn::launch(op, target, source);
    }
    case route::Api::kZero: {
      static const aclnn::InplaceZero op(name(call.api));
      return aclnn::launch(op, target);
    }
  }
}

template <class PlanRoute>
at::Tensor follow(PlanRoute plan, const char* op, const at::Tensor& self,
                  const Window<int64_t>& window, const Shape<int64_t>& result_shape) {
  const c10::DeviceGuard guard(self.device());
  const Soc& soc = this_soc();
  const auto planned = plan(
      window, route_input(self.scalar_type(), self.storage_offset(), self.strides()), soc.chip);
  const route::Route& route = checked_route(op, soc.name, planned);
  at::Tensor result = empty_plain(as_array(result_shape), self.options());
  if (route.empty()) {
    return result;
  }
  const at::Tensor input = in_plain_format(op, self);
  Buffers buffers(input, result, window);
  for (const route::Call& call : route) {
    launch(call, buffers);
  }
  apply_lazy_signs(self, result);
  return result;
}

struct Npu {
  using Int = int64_t;
  static at::Tensor read(const char* op, const at::Tensor& self, const Window<Int>& window) {
    return follow(route::plan_read, op, self, window, lengths(window));
  }
  static at::Tensor write(const char* op, const at::Tensor& values, const Window<Int>& window) {
    if (values.is_conj() || values.is_neg()) {
      // Applied to the result, the sign would reach the zeros too.
      return write(op, read(op, values, whole_window(lengths(window))), window);
    }
    return follow(route::plan_write, op, values, window, sizes(window));
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(cann, PrivateUse1, library) {
  for_each_op(
      [&](auto op) { implement<decltype(op), Npu>(library, c10::DispatchKey::PrivateUse1); });
}

}  // namespace cann_ops::npu
