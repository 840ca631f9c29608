#include "pretend/hollow.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>
#include <torch/library.h>

#include "pretend/device.h"
#include "pretend/invention.h"
#include "pretend/layouts.h"
#include "pretend/memory.h"

namespace cann_ops::pretend {
namespace {

constexpr int64_t kMostProductsForEachByte = 4;

struct UntouchedAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t size) override { return host_memory(size); }
  void copy_data(void* target, const void* source, size_t size) const override {
    default_copy_data(target, source, size);
  }
};

at::Tensor empty_on_the_host(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType dtype) {
  static auto* const allocator = new UntouchedAllocator;
  const size_t bytes = at::detail::computeStorageNbytes(sizes, strides, c10::elementSize(dtype));
  const c10::DispatchKeySet keys(
      {Key::CPU, is_inexact(dtype) && bytes >= least_hollow ? kHollowKey : Key::CPU});
  return at::detail::empty_strided_generic(sizes, strides, allocator, keys, dtype);
}

at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides,
                         std::optional<at::ScalarType> dtype, std::optional<at::Layout> /*layout*/,
                         std::optional<at::Device> /*device*/, std::optional<bool> pins) {
  const at::Tensor shaped =
      at::detail::empty_strided_meta(sizes, strides, c10::dtype_or_default(dtype));
  if (shaped.storage().nbytes() < least_hollow) {
    return at::detail::empty_strided_cpu(sizes, strides, shaped.scalar_type(),
                                         pins.value_or(false));
  }
  return empty_on_the_host(sizes, strides, shaped.scalar_type());
}

at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout> layout, std::optional<at::Device> device,
                 std::optional<bool> pins, std::optional<at::MemoryFormat> format) {
  const at::Tensor shaped = at::detail::empty_meta(sizes, c10::dtype_or_default(dtype), format);
  return empty_strided(sizes, shaped.strides(), dtype, layout, device, pins);
}

// A product of small operands can still take seconds.
bool is_much_work(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments) {
  static const auto& first_operands = *new std::unordered_map<std::string, size_t>{
      {"aten::mm", 0},      {"aten::bmm", 0},         {"aten::addmm", 1},
      {"aten::baddbmm", 1}, {"aten::convolution", 0}, {"aten::convolution_backward", 1}};
  const auto found = first_operands.find(op.operator_name().name);
  if (found == first_operands.end()) {
    return false;
  }
  const at::Tensor& left = arguments[found->second].toTensor();
  const at::Tensor& right = arguments[found->second + 1].toTensor();
  const bool convolves = found->first.find("convolution") != std::string::npos;
  const int64_t each =
      convolves ? right.numel() / std::max<int64_t>(left.size(1), 1) : right.size(-1);
  return is_inexact(left.scalar_type()) &&
         left.numel() * each > kMostProductsForEachByte * static_cast<int64_t>(least_hollow);
}

// Indices and flags must be valid, so they are computed, from random stand-ins. A pool's, which
// only its gradient reads, and a solver's codes of failure, stay zeros.
bool needs_its_kernel(const c10::OperatorHandle& op, const Layouts& layouts,
                      c10::ArrayRef<c10::IValue> arguments) {
  const std::string& name = op.operator_name().name;
  const bool zeros_do =
      name.find("pool") != std::string::npos || name.find("linalg") != std::string::npos;
  const bool gives_integers =
      any_tensor(layouts.results, [](const at::Tensor& x) { return !is_inexact(x.scalar_type()); });
  return (gives_integers && !zeros_do) ||
         (name == "aten::copy_" && !is_inexact(arguments[0].toTensor().scalar_type()));
}

void give_without_computing(const c10::OperatorHandle& op, const Layouts& layouts,
                            torch::jit::Stack* stack) {
  const std::vector<c10::Argument>& arguments = op.schema().arguments();
  const torch::jit::Stack given = torch::jit::pop(*stack, arguments.size());
  c10::SmallVector<c10::IValue, 2> written;
  for (size_t place = 0; place < arguments.size(); ++place) {
    if (is_written(arguments[place]) && given[place].isTensor() && !layouts.arguments.empty()) {
      const at::Tensor& target = given[place].toTensor();
      const at::Tensor& shaped = layouts.arguments[place].toTensor();
      if (target.sizes() != shaped.sizes()) {
        target.resize_(shaped.sizes());
      }
      if (arguments[place].is_out() || op.operator_name().name == "aten::copy_") {
        invent(target);
      }
      written.push_back(target);
    }
  }
  const auto made = [](const at::Tensor& shaped) {
    at::Tensor x = empty_on_the_host(shaped.sizes(), shaped.strides(), shaped.scalar_type());
    invent(x);
    return x;
  };
  for (size_t place = 0, next = 0; place < layouts.results.size(); ++place) {
    const bool is_an_argument = is_written(op.schema().returns()[place]);
    stack->push_back(is_an_argument ? written[next++] : with_tensors(layouts.results[place], made));
  }
  Invention::note_a_skipped_call();
}

// The Meta kernel cannot tell how many elements a mask picks.
void spell_out_masks(c10::IValue& indices) {
  c10::List<std::optional<at::Tensor>> spelled;
  for (const std::optional<at::Tensor>& index : indices.toOptionalTensorVector()) {
    if (index && index->defined() && index->scalar_type() == at::kBool && index->dim() > 0) {
      for (const at::Tensor& places : index->nonzero().unbind(1)) {
        spelled.push_back(places);
      }
    } else {
      spelled.push_back(index);
    }
  }
  indices = spelled;
}

// Not a fallthrough, which the kernels that select a backend do not honour.
void pass_down(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  op.redispatchBoxed(keys.remove(kHollowKey), stack);
}

void run_on_the_host(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                     torch::jit::Stack* stack) {
  if (keys.remove(kHollowKey).highestPriorityTypeId() != Key::CPU) {
    pass_down(op, keys, stack);  // another argument is on a device, or is sparse
    return;
  }
  const size_t first = stack->size() - op.schema().arguments().size();
  const Invention invention(op, *stack);
  run_or_skip(op, stack);
  invention.pass_on(torch::jit::last(*stack, stack->size() - first));
}

void start_dry_run(int64_t bytes) {
  if (least_hollow.exchange(bytes) != 0) {
    return;
  }
  struct Unheard final : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  } that_a_kernel_is_replaced;
  const c10::WarningUtils::WarningHandlerGuard quiet(&that_a_kernel_is_replaced);
  auto& factories = *new torch::Library(torch::Library::IMPL, "aten", Key::CPU, __FILE__, __LINE__);
  factories.impl("empty.memory_format", TORCH_FN(empty))
      .impl("empty_strided", TORCH_FN(empty_strided));
  auto& hollow = *new torch::Library(torch::Library::IMPL, "aten", kHollowKey, __FILE__, __LINE__);
  // A fallback yields to an op's generic kernel, so the ops that the device serves are named.
  for (const auto& name :
       c10::Dispatcher::singleton().getRegistrationsForDispatchKey(Key::PrivateUse1)) {
    const auto op = c10::Dispatcher::singleton().findSchema(name);
    if (op && name.getNamespace() == "aten") {
      const bool computes = op->hasKernelForDispatchKey(Key::CPU) || name.name == "aten::copy_" ||
                            name.name.find("convolution") != std::string::npos;
      hollow.impl(c10::toString(name).c_str(),
                  computes ? torch::CppFunction::makeFromBoxedFunction<run_on_the_host>()
                           : torch::CppFunction::makeFromBoxedFunction<pass_down>());
    }
  }
  (new torch::Library(torch::Library::IMPL, "_", kHollowKey, __FILE__, __LINE__))
      ->fallback(torch::CppFunction::makeFromBoxedFunction<pass_down>());
}

// For a fused op, whose kernel is Python. Tells whether its results have been dealt with.
bool skips(at::TensorList operands, at::TensorList results) {
  const auto is_unreal = [](const at::Tensor& x) {
    return is_hollow(x) || is_invented(x.storage());
  };
  if (!is_dry() || (std::none_of(operands.begin(), operands.end(), is_unreal) &&
                    std::none_of(results.begin(), results.end(), is_hollow))) {
    return false;
  }
  for (const at::Tensor& result : results) {
    if (!is_hollow(result)) {
      const at::Tensor values =
          empty_on_the_host(result.sizes(), result.strides(), result.scalar_type());
      invent(values);
      result.variable_data().copy_(values);
      mark_as_invented(result.storage());
    }
  }
  return true;
}

}  // namespace

bool is_dry() { return least_hollow.load(std::memory_order_relaxed) != 0; }

bool is_hollow(const at::Tensor& x) {
  return is_dry() && x.defined() && x.has_storage() && is_inexact(x.scalar_type()) &&
         x.storage().nbytes() >= least_hollow;
}

c10::DataPtr host_memory(size_t size) {
  if (!is_dry() || size < least_hollow) {
    return c10::GetCPUAllocator()->allocate(size);
  }
  void* const data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  TORCH_CHECK(data != MAP_FAILED, "A dry run could not map ", size,
              " bytes. If that size is meant, see whether vm.overcommit_memory is 2.");
  return c10::InefficientStdFunctionContext::makeDataPtr(
      data, [size](void* mapped) { munmap(mapped, size); }, c10::kCPU);
}

void run_or_skip(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const size_t count = op.schema().arguments().size();
  const c10::ArrayRef<c10::IValue> arguments = torch::jit::last(*stack, count);
  if (is_dry() && !only_describes(op.schema()) &&
      any_tensor(arguments, std::mem_fn(&at::Tensor::defined))) {
    const bool is_large = any_tensor(arguments, is_hollow) || is_much_work(op, arguments);
    if (is_large && op.operator_name().name == "aten::index" && count == 2) {
      spell_out_masks(stack->back());
    }
    const auto layouts = layouts_of(op, arguments);
    if (layouts && (is_large || any_tensor(layouts->results, is_hollow)) &&
        !needs_its_kernel(op, *layouts, arguments)) {
      give_without_computing(op, *layouts, stack);
      return;
    }
    if (const auto answer = layouts ? answer_for_all(op, *layouts, arguments) : std::nullopt) {
      give_without_computing(op, *layouts, stack);
      if (*answer) {  // untouched pages are false, and cost nothing
        stack->back().toTensor().fill_(true);
      }
      return;
    }
    if (is_large) {
      put_stand_ins(op, *stack, invented_like);
    }
  }
  op.redispatchBoxed(c10::DispatchKeySet(Key::CPU), stack);
}

TORCH_LIBRARY_FRAGMENT(cann_pretend, library) {
  library.def("start_dry_run(int least_hollow) -> ()", start_dry_run);
  library.def("skips(Tensor[] operands, Tensor[] results) -> bool", skips);
}

}  // namespace cann_ops::pretend
