#include "aten/operands.h"

#include <ATen/Dispatch.h>
#include <ATen/Dispatch_v2.h>
#include <c10/util/accumulate.h>

#include <cstring>

#include "cpu/parallel.h"

namespace cann_ops::aten {
namespace {

// The address of every placeholder, aligned as CANN needs.
alignas(32) char nowhere;

// A range of addresses, in bytes.
struct ByteRange {
  int64_t first;
  int64_t length;
};

// The range that holds the tensor's bytes when addresses are taken modulo `period`: an axis whose
// stride is a multiple of the period adds nothing to it. A period of 0 gives the plain range. A
// meta tensor has no address, so its storage is taken to start at zero.
ByteRange range_modulo(const at::TensorBase& tensor, int64_t period) {
  const int64_t width = tensor.element_size();
  const auto base =
      reinterpret_cast<intptr_t>(tensor.is_meta() ? nullptr : tensor.storage().data());
  ByteRange range{base + tensor.storage_offset() * width, width};
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    const int64_t stride = tensor.stride(dim) * width;
    range.length += period != 0 && stride % period == 0 ? 0 : (tensor.size(dim) - 1) * stride;
  }
  return range;
}

// Whether any 16 bits from the tensor's first byte to its last, under the mask, are above the
// limit.
bool may_exceed(const at::TensorBase& tensor, int64_t moved, uint16_t mask, uint16_t limit) {
  if (tensor.numel() == 0) {
    return false;
  }
  const ByteRange range = range_modulo(tensor, 0);
  if (range.length > 3 * moved * tensor.element_size() && !is_forced()) {
    return true;
  }
  const auto* const bytes = static_cast<const char*>(tensor.const_data_ptr());
  const int odd_byte = range.length % 2 == 0 ? 0 : bytes[range.length - 1];
  return cpu::greatest(bytes, range.length / 2, mask) > limit || (odd_byte & mask) > limit;
}

}  // namespace

int64_t dense_length(const at::TensorBase& tensor, size_t other_than) {
  int64_t length = 1;
  for (size_t dim = 0; dim < tensor.sizes().size(); ++dim) {
    length =
        std::max(length, tensor.strides()[dim] == 1 && dim != other_than ? tensor.sizes()[dim] : 1);
  }
  return length;
}

bool has_fixed_strides(const at::TensorBase& tensor) {
  return tensor.layout() == at::kStrided && tensor.has_storage() && !tensor.is_nested() &&
         !tensor.is_quantized() && !tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
}

bool is_ordinary(const at::TensorBase& tensor) {
  using Key = c10::DispatchKey;
  // Any other key stands for a lazy sign, a subclass, names, or the like.
  static const c10::DispatchKeySet kHarmless{
      Key::Dense,       Key::ADInplaceOrView,     Key::AutogradFunctionality,
      Key::AutocastCPU, Key::AutocastPrivateUse1,
  };
  if ((tensor.key_set() - kHarmless).highestFunctionalityKey() != Key::Undefined ||
      !has_fixed_strides(tensor) || tensor.sizes().size() > kMaxRank ||
      cann_dtype(tensor.scalar_type()) == cann::Dtype::kOther) {
    return false;
  }
  if (tensor.is_privateuseone()) {
    const NpuBackend* backend = npu_backend();
    if (backend == nullptr || !backend->is_usable(tensor)) {
      return false;
    }
  }
  return tensor.numel() == 0 || lies_in_storage(tensor, view_of(tensor));
}

bool may_hold_odd_bools(const at::TensorBase& tensor, int64_t moved) {
  return tensor.scalar_type() == at::kBool && may_exceed(tensor, moved, 0xFEFE, 0);
}

bool may_hold_short_nans(const at::TensorBase& tensor, int64_t moved) {
  return tensor.is_floating_point() && tensor.itemsize() == 2 &&
         may_exceed(tensor, moved, 0x7FFF, tensor.scalar_type() == at::kHalf ? 0x7C00 : 0x7F80);
}

bool are_alike(const at::TensorBase& a, const at::TensorBase& b) {
  return a.dtype() == b.dtype() && a.device() == b.device() && is_ordinary(a) && is_ordinary(b);
}

bool may_overlap(const at::TensorBase& a, const at::TensorBase& b) {
  if ((a.is_meta() || is_placeholder(a) || is_placeholder(b)) && !a.is_alias_of(b)) {
    return false;
  }
  const ByteRange all_of_a = range_modulo(a, 0);
  const ByteRange all_of_b = range_modulo(b, 0);
  const int64_t distance = all_of_b.first - all_of_a.first;
  if (distance >= all_of_a.length || -distance >= all_of_b.length) {
    return false;
  }
  // The ranges intersect, but interleaved views, such as even and odd columns, are still disjoint
  // if their ranges modulo one of the strides are.
  return std::none_of(a.strides().begin(), a.strides().end(), [&](int64_t stride) {
    const int64_t period = stride * a.element_size();
    const int64_t ahead = period == 0 ? 0 : (distance % period + period) % period;
    return ahead >= range_modulo(a, period).length &&
           period - ahead >= range_modulo(b, period).length;
  });
}

bool overlaps_any(const at::TensorBase& tensor, c10::ArrayRef<c10::IValue> arguments) {
  bool overlaps = false;
  for (const c10::IValue& argument : arguments) {
    for_each_tensor(argument, [&](const at::Tensor& other) {
      overlaps |= tensor.numel() > 0 && other.numel() > 0 && may_overlap(tensor, other);
    });
  }
  return overlaps;
}

bool may_overlap_itself(const View& view) {
  // From the inside out, each axis must step past all that the axes inside it cover.
  const Axes axes = move_between(view, view, 1).axes;
  int64_t covered = axes.back().length;
  for (size_t dim = axes.size() - 1; dim-- > 0;) {
    if (axes[dim].target_stride < covered) {
      return true;
    }
    covered += (axes[dim].length - 1) * axes[dim].target_stride;
  }
  return false;
}

std::optional<View> broadcast(const View& view, const Shape<int64_t>& sizes) {
  if (view.sizes.size() > sizes.size()) {
    return std::nullopt;
  }
  View grown{view.offset, sizes, sizes};
  const size_t added = sizes.size() - view.sizes.size();
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    const int64_t size = dim < added ? 1 : view.sizes[dim - added];
    if (size != 1 && size != sizes[dim]) {
      return std::nullopt;
    }
    grown.strides[dim] = size == 1 ? 0 : view.strides[dim - added];
  }
  return grown;
}

std::optional<View> source_view(const at::TensorBase& target, const at::TensorBase& source) {
  if (target.numel() == 0 || source.numel() == 0 || may_overlap_itself(view_of(target)) ||
      may_overlap(target, source)) {
    return std::nullopt;
  }
  return broadcast(view_of(source), Shape<int64_t>::of(target.sizes()));
}

std::optional<route::Fill> fill_of(const at::Scalar& value, at::ScalarType dtype) {
  route::Fill fill{};
  const auto repeat = [&](auto element) {
    for (size_t byte = 0; byte < fill.size(); byte += sizeof(element)) {
      std::memcpy(&fill[byte], &element, sizeof(element));
    }
  };
  try {
    AT_DISPATCH_V2(dtype, "fill", AT_WRAP([&] { repeat(value.to<scalar_t>()); }),
                   AT_EXPAND(AT_ALL_TYPES_AND_COMPLEX), AT_EXPAND(AT_BAREBONES_UNSIGNED_TYPES),
                   AT_EXPAND(AT_FLOAT8_TYPES), at::kBool, at::kHalf, at::kBFloat16,
                   at::kComplexHalf);
  } catch (const std::exception&) {
    return std::nullopt;  // the native op then says what is wrong, in its own words
  }
  return fill;
}

cann::Tensor descriptor_of(const at::TensorBase& tensor) {
  return cann::tensor_of(cann_dtype(tensor.scalar_type()), tensor.storage_offset(), tensor.sizes(),
                         tensor.strides(),
                         static_cast<int64_t>(tensor.storage().nbytes() / tensor.itemsize()));
}

route::Route native_call(cann::Call call, const cann::Chip& chip) {
  return route::only({std::move(call), {}, {}}, chip);
}

at::Tensor viewed(const at::Tensor& tensor, const View& view, at::ScalarType dtype) {
  at::Tensor result = at::detail::make_tensor<c10::TensorImpl>(
      c10::TensorImpl::VIEW, c10::Storage(tensor.storage()), tensor.key_set(),
      c10::scalarTypeToTypeMeta(dtype));
  result.unsafeGetTensorImpl()->set_sizes_and_strides(as_array(view.sizes), as_array(view.strides),
                                                      view.offset);
  return result;
}

at::Tensor placeholder(at::IntArrayRef sizes, const at::TensorOptions& options) {
  c10::Storage storage(c10::Storage::use_byte_size_t(),
                       c10::multiply_integers(sizes) * options.dtype().itemsize(),
                       {&nowhere, options.device()});
  at::Tensor result = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), options.computeDispatchKey(), options.dtype());
  result.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  return result;
}

bool is_placeholder(const at::TensorBase& tensor) { return tensor.storage().data() == &nowhere; }

c10::IValue map_tensors(const c10::IValue& argument,
                        c10::function_ref<at::Tensor(const at::Tensor&)> replace) {
  if (!argument.isList()) {
    return holds_tensor(argument) ? replace(argument.toTensor()) : argument;
  }
  c10::impl::GenericList list(argument.toList().elementType());
  for (const c10::IValue& value : argument.toListRef()) {
    list.push_back(map_tensors(value, replace));
  }
  return list;
}

at::Tensor first_tensor_of(c10::ArrayRef<c10::IValue> arguments) {
  at::Tensor first;
  for (size_t i = 0; i < arguments.size() && !first.defined(); ++i) {
    for_each_tensor(arguments[i],
                    [&](const at::Tensor& tensor) { first = first.defined() ? first : tensor; });
  }
  return first;
}

}  // namespace cann_ops::aten
