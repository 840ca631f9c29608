// The ops on the NPU: plan a route, then launch its calls.
#include <c10/core/DeviceGuard.h>

#include "aten/backend.h"
#include "device/routing.h"
#include "device/tensors.h"
#include "npu/aclnn/api.h"
#include "npu/format.h"
#include "npu/memory.h"
#include "npu/run.h"
#include "ops/all.h"

namespace cann_ops::npu {
namespace {

struct Soc {
  std::string name;
  const cann::Chip& chip;
};

// All the devices of one host are the same chip.
const Soc& this_soc() {
  static const Soc soc = [] {
    const char* name = aclnn::ask_runtime("aclrtGetSocName");
    TORCH_CHECK(name != nullptr, "aclrtGetSocName returned null. Check `npu-smi info`.");
    return Soc{name, cann::identify_chip(name)};
  }();
  return soc;
}

template <class PlanRoute>
at::Tensor follow(PlanRoute plan, const char* op, const at::Tensor& self,
                  const Shape<int64_t>& result_shape) {
  const c10::DeviceGuard guard(self.device());
  const Soc& soc = this_soc();
  check_is_safe(op, self);
  at::Tensor result = empty_plain(as_array(result_shape), self.options());
  if (result.numel() == 0) {
    return result;
  }
  const at::Tensor input = on_aligned_storage(in_plain_format(op, self));
  const route::Route route = plan(operand_of(input, route::kInput), soc.chip);
  check_chip_has(route, op, soc.name);
  run(route, input, result);
  apply_lazy_signs(self, result);
  return result;
}

struct Npu {
  using Int = int64_t;
  static at::Tensor read(const char* op, const at::Tensor& self, const Window<Int>& window) {
    const auto plan = [&](const route::Operand& input, const cann::Chip& chip) {
      return route::plan_read(window, input, chip);
    };
    return follow(plan, op, self, lengths(window));
  }
  static at::Tensor write(const char* op, const at::Tensor& values, const Window<Int>& window) {
    if (values.is_conj() || values.is_neg()) {
      // Applied to the result, the sign would reach the zeros too.
      return write(op, read(op, values, whole_window(lengths(window))), window);
    }
    const auto plan = [&](const route::Operand& input, const cann::Chip& chip) {
      return route::plan_write(window, input, {}, chip);
    };
    return follow(plan, op, values, sizes(window));
  }
};

void run_on_its_device(const route::Route& route, const at::TensorBase& input,
                       const at::TensorBase& output) {
  const c10::DeviceGuard guard(output.device());
  run(route, input, output);
}

bool is_usable(const at::TensorBase& tensor) {
  return has_plain_format(tensor) && misalignment(tensor) == 0 && is_safe(tensor);
}

constexpr aten::NpuBackend kBackend{[]() -> const cann::Chip& { return this_soc().chip; },
                                    is_usable,
                                    begin_copy,
                                    require,
                                    run_on_its_device,
                                    describe_storage};

}  // namespace

TORCH_LIBRARY_IMPL(cann, PrivateUse1, library) {
  aten::set_npu_backend(&kBackend);
  for_each_op(
      [&](auto op) { implement<decltype(op), Npu>(library, c10::DispatchKey::PrivateUse1); });
}

}  // namespace cann_ops::npu
