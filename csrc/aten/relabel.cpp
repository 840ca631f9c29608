#include "aten/relabel.h"

#include "aten/operands.h"
#include "route/labels.h"

namespace cann_ops::aten {
namespace {

using route::Label;

// torch_npu drops cat's pieces of shape [0].
std::vector<at::Tensor> data_in(const c10::IValue& argument, cann::Api api) {
  std::vector<at::Tensor> tensors;
  for_each_tensor(argument, [&](const at::Tensor& tensor) {
    if (api != cann::Api::kCat || tensor.dim() != 1 || tensor.numel() != 0) {
      tensors.push_back(tensor);
    }
  });
  return tensors;
}

// Undefined where torch refuses to promote.
at::ScalarType promoted(at::ScalarType a, at::ScalarType b) {
  const auto is_rare = [](at::ScalarType dtype) {
    return c10::isFloat8Type(dtype) || c10::isBarebonesUnsignedType(dtype) ||
           cann_dtype(dtype) == cann::Dtype::kOther;
  };
  return a != b && (is_rare(a) || is_rare(b)) ? at::ScalarType::Undefined : c10::promoteTypes(a, b);
}

// torch_npu turns a mask into one vector of indices for each of its axes. Only the data tells
// their length, so it is taken to be that of the other indices, or else the greatest possible.
// Gives whether an index picks nothing.
bool describe_indices(const c10::IValue& indices, std::vector<cann::Tensor>& described) {
  int64_t found = 0;
  bool picks_nothing = false;
  for_each_tensor(indices, [&](const at::Tensor& index) {
    if (index.dim() > 0 && (found == 0 || !is_mask(index))) {
      found = is_mask(index) ? index.numel() : index.sizes().back();
    }
    picks_nothing |= index.numel() == 0;
  });
  for (const c10::IValue& index : indices.toListRef()) {
    if (!holds_tensor(index)) {
      described.push_back(cann::contiguous_tensor(cann::Dtype::kInt64, {0}));
    } else if (is_mask(index.toTensor())) {
      described.insert(described.end(), index.toTensor().dim(),
                       cann::contiguous_tensor(cann::Dtype::kInt64, {found}));
    } else {
      described.push_back(descriptor_of(index.toTensor()));
    }
  }
  return picks_nothing;
}

// Adds a last axis of `parts` elements. With a stride of 1, they are the parts of each element.
View with_last_axis(View view, int64_t parts, int64_t stride) {
  const int64_t scale = stride == 0 ? 1 : parts;
  view.offset *= scale;
  for (int64_t& outer : view.strides) {
    outer *= scale;
  }
  view.sizes.push_back(parts);
  view.strides.push_back(stride);
  return view;
}

// The arguments with the data under the label, or nothing if that needs a ninth axis.
std::optional<torch::jit::Stack> relabelled(const Relabel& row, Arguments arguments,
                                            const cann::Tensor& result, const Label& label) {
  const int64_t parts = width_of(result.dtype) / label.width;
  bool fits = true;
  const auto with_parts = [&](const at::Tensor& tensor, at::ScalarType dtype, int64_t stride) {
    fits &= parts == 1 || tensor.sizes().size() < kMaxRank;
    return viewed(
        tensor,
        parts > 1 && fits ? with_last_axis(view_of(tensor), parts, stride) : view_of(tensor),
        dtype);
  };
  torch::jit::Stack changed = arguments.vec();
  for (size_t i = 0; i < row.roles.size(); ++i) {
    c10::IValue& argument = changed[i];
    if (row.roles[i] == kData) {
      std::vector<at::Tensor> tensors = data_in(argument, row.api);
      for (at::Tensor& tensor : tensors) {
        tensor = with_parts(tensor, torch_dtype(label.dtype), 1);
      }
      argument = argument.isTensor() ? c10::IValue(tensors[0]) : c10::IValue(tensors);
    } else if (row.roles[i] == kAligned && parts > 1) {
      argument = with_parts(argument.toTensor(), argument.toTensor().scalar_type(), 0);
    } else if (row.roles[i] == kAxis && parts > 1) {
      const auto dim = wrapped(argument.toInt(), result.rank());
      fits &= dim && result.rank() > 0;
      argument = static_cast<int64_t>(dim.value_or(0));
    }
  }
  return fits ? std::optional(std::move(changed)) : std::nullopt;
}

// A new tensor, and no view, with the bytes of a relabelled call's result.
at::Tensor with_dtype(at::ScalarType dtype, const at::Tensor& result) {
  at::Tensor typed = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(result.storage()), result.key_set(), c10::scalarTypeToTypeMeta(dtype));
  const size_t added_axes = typed.itemsize() > result.itemsize() ? 1 : 0;
  typed.unsafeGetTensorImpl()->set_sizes_contiguous(
      result.sizes().slice(0, result.dim() - added_axes));
  npu_backend()->describe_storage(typed);
  return typed;
}

}  // namespace

MaybeRoute Relabel::operator()(const cann::Chip& chip, Arguments arguments) const {
  cann::Call call{api};
  std::optional<at::ScalarType> dtype;
  bool has_source = false;
  bool is_empty = false;
  for (size_t i = 0; i < roles.size(); ++i) {
    const c10::IValue& argument = arguments[i];
    if (roles[i] == kData) {
      for_each_tensor(argument, [&](const at::Tensor& tensor) {
        dtype = promoted(dtype.value_or(tensor.scalar_type()), tensor.scalar_type());
      });
      for (const at::Tensor& tensor : data_in(argument, api)) {
        if (has_source || argument.isList()) {
          call.others.push_back(descriptor_of(tensor));
        }
        if (!std::exchange(has_source, true)) {
          call.source = descriptor_of(tensor);
        }
      }
    } else if (roles[i] == kAxis) {
      call.axes.push_back(argument.toInt());
    } else if (roles[i] == kIndices) {
      is_empty = describe_indices(argument, call.others);
    } else {
      call.others.push_back(descriptor_of(argument.toTensor()));
    }
  }
  const cann::Dtype result_dtype = cann_dtype(dtype.value_or(at::ScalarType::Undefined));
  const auto result = is_empty     ? cann::contiguous_tensor(result_dtype, {0})
                      : has_source ? cann::result_of(call, result_dtype)
                                   : std::nullopt;
  if (!result) {
    return std::nullopt;
  }
  call.target = *result;
  return native_call(std::move(call), chip);
}

at::Tensor Relabel::operator()(Work& work, Arguments arguments) const {
  const MaybeRoute native = (*this)(work.chip(), arguments);
  const at::Tensor first = first_tensor_of(arguments);
  if (!native) {
    return {};
  }
  const cann::Tensor& result = native->steps[0].call.target;
  const at::ScalarType dtype = torch_dtype(result.dtype);
  bool is_usual = !result.exceeds_max_rank;
  for (size_t i = 0; i < roles.size(); ++i) {
    for_each_tensor(arguments[i], [&](const at::Tensor& tensor) {
      is_usual &=
          roles[i] == kIndices || (is_ordinary(tensor) && tensor.device() == first.device());
    });
    for (const at::Tensor& tensor : data_in(arguments[i], api)) {
      is_usual &= roles[i] != kData || tensor.scalar_type() == dtype;
    }
  }
  if (!is_usual) {
    return {};
  }

  route::Route best = route::no_route();
  torch::jit::Stack best_arguments;
  const int64_t width = width_of(result.dtype);
  for (const Label& label : route::labels_for(result.dtype, width, work.chip())) {
    auto changed = label.width == std::min<int64_t>(width, 8)
                       ? relabelled(*this, arguments, result, label)
                       : std::nullopt;
    const MaybeRoute route = changed ? (*this)(work.chip(), *changed) : std::nullopt;
    if (changed && route && route::keep_better(best, *route)) {
      best_arguments = *std::move(changed);
    }
  }
  if (best_arguments.empty()) {
    return {};
  }
  return work.then(
      {work.call_native(*state->handler, best, std::move(best_arguments))},
      placeholder(as_array(result.view.sizes), first.options().dtype(dtype)),
      [dtype](torch::jit::Stack& raw) { return with_dtype(dtype, raw[0].toTensor()); });
}

}  // namespace cann_ops::aten
