#include "pretend/fallback.h"

#include <c10/core/CPUAllocator.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include "pretend/generator.h"
#include "pretend/hollow.h"
#include "pretend/invention.h"
#include "pretend/memory.h"

namespace cann_ops::pretend {
namespace {

at::Tensor laid_out_like(const at::Tensor& model, c10::Storage storage, Key key) {
  const c10::DispatchKeySet keys({key, model._is_zerotensor() ? Key::ZeroTensor : key});
  at::Tensor made =
      at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, model.dtype());
  c10::TensorImpl& impl = *made.unsafeGetTensorImpl();
  impl.set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
  impl._set_conj(model.is_conj());
  impl._set_neg(model.is_neg());
  return made;
}

// Shows one call's memory to a CPU kernel, with no copy, and shows the results back. Arguments that
// share a storage or are one tensor stay so, since the kernels' overlap checks rely on that.
class HostAliases {
 public:
  HostAliases(const c10::OperatorHandle& op, c10::Device device) : op_(op), device_(device) {}

  void show(c10::IValue& value, const c10::Argument& argument) {
    if (value.isTensor()) {
      value = to_host(value.toTensor(), argument);
    } else if (value.isTensorList() || value.isOptionalTensorList()) {
      value = mapped(value, [&](c10::IValue& item) { show(item, argument); });
    } else if (value.isStorage()) {
      require_here(value.toStorage().device(), argument);
      value = to_host(value.toStorage());
    } else if (value.isDevice()) {
      value = c10::Device(c10::kCPU);
    } else if (value.isGenerator() || (value.isNone() && argument.name() == "generator")) {
      const at::Generator given =
          value.isNone() ? default_generators[device_.index()] : value.toGenerator();
      TORCH_CHECK(given.device().is_privateuseone(),
                  "Expected a 'npu' device type for generator but found '", given.device(), "'");
      value = given.get<Generator>()->host;
    }
  }

  void show_back(c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined()) {
      value = to_device(value.toTensor());
    } else if (value.isTensorList()) {
      value = mapped(value, [&](c10::IValue& item) { show_back(item); });
    }
  }

  // A kernel may have resized an argument, or given it another storage.
  void pass_on_changes() {
    for (const auto& [own, shown] : storages_) {
      if (own.data() != shown.data() || own.nbytes() != shown.nbytes()) {
        own.set_data_ptr_noswap(taken_from(shown));
        own.set_nbytes(shown.nbytes());
      }
    }
    for (const auto& [own, shown] : tensors_) {
      const c10::Storage storage = own.is_cpu() ? own.storage() : to_device(shown.storage(), false);
      if (!storage.is_alias_of(own.storage()) || own.sizes() != shown.sizes() ||
          own.strides() != shown.strides() || own.storage_offset() != shown.storage_offset()) {
        c10::TensorImpl& impl = *own.unsafeGetTensorImpl();
        impl.set_storage_keep_dtype(storage);
        impl.set_sizes_and_strides(shown.sizes(), shown.strides(), shown.storage_offset());
      }
      if (own.is_conj() != shown.is_conj()) {
        own._set_conj(shown.is_conj());
      }
    }
  }

 private:
  template <class Change>
  static c10::IValue mapped(const c10::IValue& list, const Change& change) {
    c10::impl::GenericList changed(list.toList().elementType());
    for (c10::IValue item : list.toListRef()) {
      change(item);
      changed.push_back(std::move(item));
    }
    return changed;
  }

  void require_here(c10::Device device, const c10::Argument& argument) const {
    TORCH_CHECK(device == device_,
                "Expected all tensors to be on the same device, but found at least two devices, ",
                device_, " and ", device, "! (argument ", argument.name(), " of ",
                op_.operator_name(), ")");
  }

  at::Tensor to_host(const at::Tensor& own, const c10::Argument& argument) {
    if (!own.defined()) {
      return own;
    }
    if (own.device() != device_ && op_.operator_name().name != "aten::copy_") {
      const bool is_written = argument.alias_info() != nullptr && argument.alias_info()->isWrite();
      const bool is_index =
          argument.type()->kind() == c10::ListType::Kind && argument.name() == "indices";
      const bool is_a_number = own.dim() == 0 && op_.operator_name().name != "aten::set_";
      if (!own.is_cpu() || is_written || !(is_a_number || is_index)) {
        require_here(own.device(), argument);
      }
    }
    for (const auto& [earlier, shown] : tensors_) {
      if (earlier.is_same(own)) {
        return shown;
      }
    }
    at::Tensor shown = own.is_cpu() ? own : laid_out_like(own, to_host(own.storage()), Key::CPU);
    if (own.unsafeGetTensorImpl()->is_wrapped_number() && !own.is_cpu()) {
      shown.unsafeGetTensorImpl()->set_wrapped_number(true);
    }
    return tensors_.emplace_back(own, std::move(shown)).second;
  }

  c10::Storage to_host(const c10::Storage& own) {
    for (const auto& [earlier, shown] : storages_) {
      if (earlier.is_alias_of(own)) {
        return shown;
      }
    }
    c10::Storage shown({}, own.nbytes(), {own.mutable_data(), c10::kCPU}, c10::GetCPUAllocator(),
                       own.resizable());
    return storages_.emplace_back(own, std::move(shown)).second;
  }

  at::Tensor to_device(const at::Tensor& result) {
    for (const auto& [own, shown] : tensors_) {
      if (shown.is_same(result)) {
        return own;
      }
    }
    TORCH_CHECK_NOT_IMPLEMENTED(result.layout() == c10::kStrided && !result.is_nested(),
                                op_.operator_name(), ": the pretend NPU has only dense tensors");
    const bool is_ours = op_.operator_name().getNamespace() == "aten" ||
                         op_.operator_name().getNamespace() == "cann";
    const bool is_fresh = is_ours && result.storage().use_count() == 1;
    return laid_out_like(result, to_device(result.storage(), is_fresh), Key::PrivateUse1);
  }

  // Memory that somebody else may hold, as another library's kernel may, is copied.
  c10::Storage to_device(const c10::Storage& result, bool is_fresh) {
    for (const auto& [own, shown] : storages_) {
      if (shown.is_alias_of(result)) {
        return own;
      }
    }
    const size_t size = result.nbytes();
    c10::Storage own({}, size,
                     is_fresh ? taken_from(result) : on_device(copy_of(result), size, device_),
                     device_allocator(), true);
    return storages_.emplace_back(std::move(own), result).first;
  }

  static c10::DataPtr copy_of(const c10::Storage& host) {
    c10::DataPtr copy = c10::GetCPUAllocator()->allocate(host.nbytes());
    std::memcpy(copy.get(), host.data(), host.nbytes());
    return copy;
  }

  c10::DataPtr taken_from(const c10::Storage& shown) const {
    return on_device(shown.set_data_ptr({shown.mutable_data(), c10::kCPU}), shown.nbytes(),
                     device_);
  }

  const c10::OperatorHandle& op_;
  c10::Device device_;
  c10::SmallVector<std::pair<at::Tensor, at::Tensor>, 6> tensors_;
  c10::SmallVector<std::pair<c10::Storage, c10::Storage>, 6> storages_;
};

std::optional<c10::Device> first_npu_in(c10::ArrayRef<c10::IValue> values) {
  for (const c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined() && value.toTensor().is_privateuseone()) {
      return value.toTensor().device();
    }
    if (value.isDevice() && value.toDevice().is_privateuseone()) {
      return npu(value.toDevice().index());
    }
    if (const auto found = value.isList() ? first_npu_in(value.toListRef()) : std::nullopt) {
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace

void run_on_the_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  use_device();
  const std::vector<c10::Argument>& arguments = op.schema().arguments();
  const size_t first = stack->size() - arguments.size();
  HostAliases aliases(op, first_npu_in(torch::jit::last(*stack, arguments.size())).value_or(npu()));
  const Invention invention(op, *stack);
  for (size_t place = 0; place < arguments.size(); ++place) {
    aliases.show((*stack)[first + place], arguments[place]);
  }
  {
    const c10::impl::ExcludeDispatchKeyGuard only_the_kernel(c10::autocast_dispatch_keyset |
                                                             c10::autograd_dispatch_keyset);
    run_or_skip(op, stack);
  }
  aliases.pass_on_changes();
  for (size_t place = first; place < stack->size(); ++place) {
    aliases.show_back((*stack)[place]);
  }
  invention.pass_on(torch::jit::last(*stack, stack->size() - first));
}

void fall_back_for_the_cpus_ops() {
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  static auto& registrations = *new std::vector<c10::RegistrationHandleRAII>;
  for (const c10::OperatorName& name : dispatcher.getRegistrationsForDispatchKey(Key::CPU)) {
    const auto op = dispatcher.findSchema(name);
    if (op && (name.getNamespace() == "aten" || name.getNamespace() == "cann") &&
        !op->hasKernelForDispatchKey(Key::PrivateUse1)) {
      registrations.push_back(dispatcher.registerImpl(
          name, Key::PrivateUse1, c10::KernelFunction::makeFromBoxedFunction<run_on_the_cpu>(),
          std::nullopt, nullptr, "the pretend NPU"));
    }
  }
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<run_on_the_cpu>());
}

// For ops with no gradient. Later releases of torch than 2.7 bring this themselves.
TORCH_LIBRARY_IMPL(_, AutogradPrivateUse1, library) {
  if (!c10::Dispatcher::singleton().hasBackendFallbackForDispatchKey(Key::AutogradPrivateUse1)) {
    library.fallback(torch::autograd::basicAutogradNotImplementedFallback());
  }
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  // Their generic kernels look at the device.
  for (const char* name : {"copy_", "convolution", "_convolution", "convolution_backward",
                           "conj_physical_", "mode.values"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<run_on_the_cpu>());
  }
}

}  // namespace cann_ops::pretend
