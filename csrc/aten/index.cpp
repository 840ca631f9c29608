// aten::index, gather and index_select. Each is cured by calling it again on a relabelled view.
#include <ATen/core/Tensor.h>
#include <ATen/ops/gather_ops.h>
#include <ATen/ops/index_ops.h>
#include <ATen/ops/index_select_ops.h>

#include "aten/intercept.h"

namespace cann_ops::aten {
namespace {

using Indices = c10::List<std::optional<at::Tensor>>;

MaybeRoute relabelled_route(const at::Tensor& self, const MaybeRoute& native, cann::Chip chip) {
  if (!native || !is_ordinary(self)) {
    return std::nullopt;
  }
  return route::plan_relabelled(native->steps[0].call, chip);
}

struct Index : NotOnCpu {
  using Op = at::_ops::index_Tensor;

  // torch_npu turns a mask into one vector of indices for each of its axes. Only the data tells
  // their length, so it is taken to be that of the other indices, or else the greatest possible.
  static bool describe(const Indices& indices, std::vector<cann::Tensor>& described) {
    const auto is_mask = [](const at::Tensor& index) {
      return index.dtype() == at::kBool || index.dtype() == at::kByte;
    };
    std::vector<at::Tensor> given;
    int64_t found = 0;
    for (const std::optional<at::Tensor> index : indices) {
      const at::Tensor& last = given.emplace_back(index.value_or(at::Tensor()));
      if (last.defined() && !is_describable(last)) {
        return false;
      }
      if (last.defined() && last.dim() > 0 && (found == 0 || !is_mask(last))) {
        found = is_mask(last) ? last.numel() : last.sizes().back();
      }
    }
    for (const at::Tensor& index : given) {
      if (!index.defined()) {
        described.push_back(cann::contiguous_tensor(cann::Dtype::kInt64, {0}));
      } else if (is_mask(index)) {
        described.insert(described.end(), index.dim(),
                         cann::contiguous_tensor(cann::Dtype::kInt64, {found}));
      } else {
        described.push_back(descriptor_of(index));
      }
    }
    return true;
  }

  static MaybeRoute native(cann::Chip chip, const at::Tensor& self, const Indices& indices) {
    cann::Call call{cann::Api::kIndex};
    if (!is_describable(self) || !describe(indices, call.others) ||
        call.others.size() > self.sizes().size()) {
      return std::nullopt;
    }
    call.source = descriptor_of(self);
    // Of the result, the model needs only whether it is empty, and roughly how large it is.
    int64_t picks = 0;
    int64_t row = 1;
    for (size_t dim = 0; dim < self.sizes().size(); ++dim) {
      const int64_t count = dim < call.others.size() ? call.others[dim].count() : 0;
      picks = std::max(picks, count);
      row *= count == 0 ? self.sizes()[dim] : 1;
    }
    call.target = cann::contiguous_tensor(call.source.dtype, {picks, row});
    return native_call(std::move(call), chip);
  }

  template <class... Rest>
  static MaybeRoute cure(cann::Chip chip, const at::Tensor& self, const Rest&... rest) {
    return relabelled_route(self, native(chip, self, rest...), chip);
  }

  static at::Tensor on_npu(const route::Route& route, c10::DispatchKeySet keys,
                           const at::Tensor& self, const Indices& indices) {
    return with_dtype_of(
        self, Op::redispatch(keys, relabelled(self, route.steps[0].call.source), indices));
  }
};

// The call of an op that takes one index along one axis, but for its target.
std::optional<cann::Call> along_axis(cann::Api api, const at::Tensor& self, int64_t axis,
                                     const at::Tensor& index) {
  const auto dim = wrapped(axis, self.dim());
  if (!is_describable(self) || !is_describable(index) || !dim || self.device() != index.device()) {
    return std::nullopt;
  }
  return cann::Call{
      api, descriptor_of(self), {}, {descriptor_of(index)}, {static_cast<int64_t>(*dim)}};
}

struct Gather : NotOnCpu {
  using Op = at::_ops::gather;

  static MaybeRoute native(cann::Chip chip, const at::Tensor& self, int64_t dim,
                           const at::Tensor& index, bool /*sparse_grad*/) {
    auto call = along_axis(cann::Api::kGather, self, dim, index);
    if (!call) {
      return std::nullopt;
    }
    call->target = cann::contiguous_tensor(call->source.dtype, call->others[0].view.sizes);
    return native_call(*std::move(call), chip);
  }

  template <class... Rest>
  static MaybeRoute cure(cann::Chip chip, const at::Tensor& self, const Rest&... rest) {
    return relabelled_route(self, native(chip, self, rest...), chip);
  }

  static at::Tensor on_npu(const route::Route& route, c10::DispatchKeySet keys,
                           const at::Tensor& self, int64_t /*dim*/, const at::Tensor& index,
                           bool sparse_grad) {
    const cann::Call& call = route.steps[0].call;
    return with_dtype_of(self, Op::redispatch(keys, relabelled(self, call.source), call.axes[0],
                                              relabelled(index, call.others[0]), sparse_grad));
  }
};

struct IndexSelect : NotOnCpu {
  using Op = at::_ops::index_select;

  static MaybeRoute native(cann::Chip chip, const at::Tensor& self, int64_t dim,
                           const at::Tensor& index) {
    auto call = along_axis(cann::Api::kIndexSelect, self, dim, index);
    if (!call) {
      return std::nullopt;
    }
    Shape<int64_t> sizes = call->source.view.sizes;
    if (!sizes.empty()) {
      sizes[call->axes[0]] = index.numel();
    }
    call->target = cann::contiguous_tensor(call->source.dtype, sizes);
    return native_call(*std::move(call), chip);
  }

  template <class... Rest>
  static MaybeRoute cure(cann::Chip chip, const at::Tensor& self, const Rest&... rest) {
    return relabelled_route(self, native(chip, self, rest...), chip);
  }

  static at::Tensor on_npu(const route::Route& route, c10::DispatchKeySet keys,
                           const at::Tensor& self, int64_t /*dim*/, const at::Tensor& index) {
    const cann::Call& call = route.steps[0].call;
    return with_dtype_of(self,
                         Op::redispatch(keys, relabelled(self, call.source), call.axes[0], index));
  }
};

const Family kFamily(intercept<Index, Gather, IndexSelect>);

}  // namespace

TORCH_LIBRARY_FRAGMENT(cann_internal, library) {
  define_diagnoses<Index, Gather, IndexSelect>(library);
}

}  // namespace cann_ops::aten
