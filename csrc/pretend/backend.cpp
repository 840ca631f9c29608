// The pretend NPU: a PrivateUse1 backend whose memory is the host's and whose kernels are the
// CPU's.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/autocast_mode.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/transformers/attention.h>
#include <c10/core/CPUAllocator.h>
#include <pthread.h>
#include <torch/library.h>

namespace cann_ops::pretend {
namespace {

using Key = c10::DispatchKey;
constexpr c10::DeviceType kNpu = c10::kPrivateUse1;

// Devices, streams and events. All work is done by the time that a call returns.

struct DeviceState {
  std::atomic<int64_t> allocated, peak;
  at::Generator generator;
};
auto& devices = *new std::array<DeviceState, 16>();  // tensors may outlive static destructors
c10::DeviceIndex device_count = 0;
thread_local c10::DeviceIndex current_index = 0;
thread_local std::array<c10::StreamId, 16> current_streams;

c10::Device npu(c10::DeviceIndex index = -1) {
  TORCH_CHECK(index < device_count, "npu:", +index, " does not exist: the pretend NPU has ",
              +device_count, " device(s). For more, list them as in ASCEND_RT_VISIBLE_DEVICES=0,1");
  return {kNpu, index < 0 ? current_index : index};
}

struct Guard final : c10::impl::DeviceGuardImplInterface {
  using Device = c10::Device;
  using Stream = c10::Stream;
  static Stream stream(Device device, c10::StreamId id) {
    return Stream(Stream::UNSAFE, npu(device.index()), id);
  }

  c10::DeviceType type() const override { return kNpu; }
  c10::DeviceIndex deviceCount() const noexcept override { return device_count; }
  Device getDevice() const override { return npu(); }
  void setDevice(Device device) const override { exchangeDevice(device); }
  void uncheckedSetDevice(Device device) const noexcept override { current_index = device.index(); }
  Device exchangeDevice(Device device) const override {
    return npu(std::exchange(current_index, npu(device.index()).index()));
  }
  Stream getStream(Device device) const override {
    return stream(device, current_streams[npu(device.index()).index()]);
  }
  Stream getDefaultStream(Device device) const override { return stream(device, 0); }
  Stream getNewStream(Device device, int /*priority*/) const override {
    static std::atomic<c10::StreamId> made = 0;
    return stream(device, ++made);
  }
  Stream getStreamFromGlobalPool(Device device, bool /*is_urgent*/) const override {
    return getNewStream(device, 0);
  }
  Stream exchangeStream(Stream next) const override {
    return stream(next.device(), std::exchange(current_streams[next.device_index()], next.id()));
  }
  bool queryStream(const Stream& /*stream*/) const override { return true; }
  void synchronizeStream(const Stream& /*stream*/) const override {}
  void synchronizeDevice(c10::DeviceIndex /*index*/) const override {}
  void record(void** event, const Stream& /*stream*/, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {
    *event = &devices;
  }
  void block(void* /*event*/, const Stream& /*stream*/) const override {}
  bool queryEvent(void* /*event*/) const override { return true; }
  void synchronizeEvent(void* /*event*/) const override {}
  double elapsedTime(void* /*start*/, void* /*end*/, c10::DeviceIndex /*index*/) const override {
    TORCH_WARN_ONCE("A pretend NPU cannot tell how long an NPU takes, so elapsed_time gives NaN.");
    return std::numeric_limits<double>::quiet_NaN();
  }
};

// Memory.

// Hands host memory to a device, and counts it until it is freed.
c10::DataPtr on_device(c10::DataPtr host, size_t size, c10::Device device) {
  struct Block {
    c10::DataPtr host;
    int64_t bytes;
    DeviceState* state;
  };
  auto* block = new Block{std::move(host), static_cast<int64_t>(size), &devices[device.index()]};
  const int64_t allocated = block->state->allocated += block->bytes;
  block->state->peak = std::max<int64_t>(block->state->peak, allocated);
  const auto release = [](void* context) {
    const std::unique_ptr<Block> freed(static_cast<Block*>(context));
    freed->state->allocated -= freed->bytes;
  };
  return {block->host.get(), block, release, device};
}

struct DeviceAllocator : c10::Allocator {
  c10::DataPtr allocate(size_t size) override {
    return on_device(c10::GetCPUAllocator()->allocate(size), size, npu());
  }
  void copy_data(void* target, const void* source, size_t size) const override {
    default_copy_data(target, source, size);
  }
};

struct PinnedAllocator final : DeviceAllocator {
  static inline std::mutex lock;
  static inline auto& blocks = *new std::unordered_map<const void*, c10::DataPtr>;

  c10::DataPtr allocate(size_t size) override {
    c10::DataPtr host = c10::GetCPUAllocator()->allocate(size);
    void* const data = host.get();
    const std::scoped_lock held(lock);
    blocks[data] = std::move(host);
    const auto release = [](void* freed) {
      const std::scoped_lock held(lock);
      blocks.erase(freed);
    };
    return {data, data, release, c10::kCPU};
  }
};

auto* const device_allocator = new DeviceAllocator;
auto* const pinned_allocator = new PinnedAllocator;

// Random numbers.

struct Generator final : c10::GeneratorImpl {
  at::Generator host = at::detail::createCPUGenerator();

  explicit Generator(c10::Device device)
      : GeneratorImpl(device, c10::DispatchKeySet(Key::PrivateUse1)) {}
  void set_current_seed(uint64_t seed) override { host.set_current_seed(seed); }
  uint64_t current_seed() const override { return host.current_seed(); }
  uint64_t seed() override { return host.seed(); }
  void set_offset(uint64_t /*offset*/) override {}
  uint64_t get_offset() const override { return 0; }
  void set_state(const c10::TensorImpl& state) override {
    host.unsafeGetGeneratorImpl()->set_state(state);
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    return host.get_state().getIntrusivePtr();
  }
  Generator* clone_impl() const override {
    auto* const copy = new Generator(device());
    copy->host = host.clone();
    return copy;
  }
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex index) const override {
    return devices[npu(index).index()].generator;
  }
  at::Generator getNewGenerator(c10::DeviceIndex index) const override {
    return at::make_generator<Generator>(npu(index));
  }
  c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator; }
  bool isPinnedPtr(const void* data) const override {
    const std::scoped_lock held(PinnedAllocator::lock);
    return PinnedAllocator::blocks.count(data) != 0;
  }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t size) const override {
    TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
    c10::DataPtr host = c10::GetCPUAllocator()->allocate(size);
    std::copy_n(static_cast<const char*>(storage.data()), std::min(size, storage.nbytes()),
                static_cast<char*>(host.get()));
    storage.set_data_ptr_noswap(on_device(std::move(host), size, storage.device()));
    storage.set_nbytes(size);
  }
};

// Kernels.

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
class Crossing {
 public:
  Crossing(const c10::OperatorHandle& op, c10::Device device) : op_(op), device_(device) {}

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
          value.isNone() ? devices[device_.index()].generator : value.toGenerator();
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
      const c10::Storage storage = own.is_cpu() ? own.storage() : to_device(shown.storage());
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
      if (!own.is_cpu() || is_written || (own.dim() != 0 && !is_index)) {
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
    return laid_out_like(result, to_device(result.storage()), Key::PrivateUse1);
  }

  c10::Storage to_device(const c10::Storage& result) {
    for (const auto& [own, shown] : storages_) {
      if (shown.is_alias_of(result)) {
        return own;
      }
    }
    c10::Storage own({}, result.nbytes(), taken_from(result), device_allocator, true);
    return storages_.emplace_back(std::move(own), result).first;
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

void run_on_the_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::vector<c10::Argument>& arguments = op.schema().arguments();
  const size_t first = stack->size() - arguments.size();
  Crossing crossing(op, first_npu_in(torch::jit::last(*stack, arguments.size())).value_or(npu()));
  for (size_t place = 0; place < arguments.size(); ++place) {
    crossing.show((*stack)[first + place], arguments[place]);
  }
  {
    const c10::impl::ExcludeDispatchKeyGuard only_the_kernel(c10::autocast_dispatch_keyset |
                                                             c10::autograd_dispatch_keyset);
    op.redispatchBoxed(c10::DispatchKeySet(Key::CPU), stack);
  }
  crossing.pass_on_changes();
  for (size_t place = first; place < stack->size(); ++place) {
    crossing.show_back((*stack)[place]);
  }
}

// As torch_npu's, it gives float32 for `.double()`.
at::Tensor to_copy(const at::Tensor& self, std::optional<at::ScalarType> dtype,
                   std::optional<at::Layout> layout, std::optional<at::Device> device,
                   std::optional<bool> pins, bool non_blocking,
                   std::optional<at::MemoryFormat> format) {
  if (dtype == at::kDouble && self.scalar_type() != at::kDouble && !layout && !device) {
    TORCH_WARN_ONCE("On an NPU, a cast to float64 gives float32.");
    dtype = at::kFloat;
  }
  return at::native::_to_copy(self, dtype, layout, device, pins, non_blocking, format);
}

// Without this, attention would take its slowest form.
int64_t choose_attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                         const std::optional<at::Tensor>& mask, double dropout, bool is_causal,
                         std::optional<double> scale, bool is_grouped) {
  return mask && mask->requires_grad() ? static_cast<int64_t>(at::SDPBackend::math)
                                       : at::_fused_sdp_choice(query, key, value, mask, dropout,
                                                               is_causal, scale, is_grouped);
}

// With this, Module.to changes each parameter in place, so tied weights stay tied.
bool can_share_a_parameter(const at::Tensor& self, const at::Tensor& from) {
  const auto is_plain = [](const at::Tensor& x) {
    return (x.is_cpu() || x.is_privateuseone()) && x.key_set().has(Key::Dense);
  };
  return (is_plain(self) && is_plain(from)) || self.key_set() == from.key_set();
}

// torch_npu's lists are torch's lists for CUDA, without these.
bool is_autocast(std::string_view op) {
  return op.find("upsample") == std::string_view::npos && op != "rms_norm" && op != "vdot" &&
         op != "linalg_vecdot";
}

// Python registers its few kernels first.
void start(int64_t count) {
  device_count = static_cast<c10::DeviceIndex>(std::min<size_t>(count, devices.size()));
  c10::impl::DeviceGuardImplRegistrar(kNpu, new Guard);
  c10::SetAllocator(kNpu, device_allocator);
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  at::native::_fused_sdp_choice_stub.set_privateuse1_dispatch_ptr(choose_attention);
  const auto unlock = [] { PinnedAllocator::lock.unlock(); };
  pthread_atfork([] { PinnedAllocator::lock.lock(); }, unlock, unlock);
  for (c10::DeviceIndex index = 0; index < device_count; ++index) {
    devices[index].generator = at::make_generator<Generator>(npu(index));
  }
  // A fallback yields to an op's generic kernel, so the ops that the CPU overrides are named.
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

}  // namespace

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<run_on_the_cpu>());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  // Their generic kernels look at the device.
  for (const char* name : {"copy_", "convolution", "_convolution", "convolution_backward"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<run_on_the_cpu>());
  }
  // These touch no memory, and are too frequent to be boxed.
  library.impl("as_strided", TORCH_FN(at::native::as_strided_tensorimpl));
  library.impl("view", TORCH_FN(at::native::view));
  library.impl("_reshape_alias", TORCH_FN(at::native::_reshape_alias));
  library.impl("record_stream", [](at::Tensor& /*self*/, at::Stream /*stream*/) {});
  library.impl("_to_copy", TORCH_FN(to_copy));
  library.impl("_has_compatible_shallow_copy_type", TORCH_FN(can_share_a_parameter));
}

// torch 2.7 has no fallback at this key for an op that is otherwise composite.
TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  library.impl("_has_compatible_shallow_copy_type", torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFallthrough());
}

// torch's macros need the name m.
TORCH_LIBRARY_IMPL(aten, AutocastPrivateUse1, m) {
  using namespace at;            // NOLINT(google-build-using-namespace)
  using namespace at::autocast;  // NOLINT(google-build-using-namespace)
#define CANN_OPS_CAST(policy, ...)            \
  if (is_autocast(#__VA_ARGS__)) {            \
    KERNEL_PRIVATEUSEONE(__VA_ARGS__, policy) \
  }
#define CANN_OPS_LOWER(...) CANN_OPS_CAST(lower_precision_fp, __VA_ARGS__)
#define CANN_OPS_WIDEN(...) CANN_OPS_CAST(fp32, __VA_ARGS__)
#define CANN_OPS_WIDEN_RESULT(...) CANN_OPS_CAST(fp32_set_opt_dtype, __VA_ARGS__)
#define CANN_OPS_PROMOTE(...) CANN_OPS_CAST(promote, __VA_ARGS__)
  AT_FORALL_LOWER_PRECISION_FP(CANN_OPS_LOWER)
  AT_FORALL_FP32(CANN_OPS_WIDEN)
  AT_FORALL_FP32_SET_OPT_DTYPE(CANN_OPS_WIDEN_RESULT)
  AT_FORALL_PROMOTE(CANN_OPS_PROMOTE)
  m.impl("binary_cross_entropy",
         [](const Tensor& /*self*/, const Tensor& /*target*/,
            const std::optional<Tensor>& /*weight*/, int64_t /*reduction*/) -> Tensor {
           TORCH_CHECK(false, "binary_cross_entropy and BCELoss are unsafe to autocast. Use ",
                       "binary_cross_entropy_with_logits or BCEWithLogitsLoss.");
         });
}

TORCH_LIBRARY(cann_pretend, library) {
  library.def("start(int device_count) -> ()", start);
  library.def("device_count() -> int", [] { return int64_t{device_count}; });
  library.def("default_generator", [](int64_t index) { return devices.at(index).generator; });
  library.def("memory(int index, bool resets_peak) -> int[]", [](int64_t index, bool resets_peak) {
    DeviceState& state = devices.at(index);
    if (resets_peak) {
      state.peak = state.allocated.load();
    }
    return std::vector<int64_t>{state.allocated, state.peak};
  });
}

}  // namespace cann_ops::pretend
