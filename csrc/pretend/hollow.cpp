#include "pretend/hollow.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/ops/rand.h>
#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>
#include <torch/library.h>

#include "pretend/audit.h"
#include "pretend/device.h"
#include "pretend/layouts.h"
#include "pretend/memory.h"

namespace cann_ops::pretend {
namespace {

// A hollow tensor of the host carries this key, which torch has no use for, and so reaches us.
constexpr Key kHollowKey = Key::CustomRNGKeyId;
constexpr int64_t kMostProductsForEachByte = 4;
std::atomic<size_t> least_hollow = 0;
thread_local bool has_skipped = false;
thread_local bool takes_an_invention = false;

bool is_inexact(at::ScalarType dtype) {
  return at::isFloatingType(dtype) || at::isComplexType(dtype);
}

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

// Random numbers of that shape, in little memory. They are positive, which suits a root, a
// logarithm and multinomial, and differ from row to row, which spreads tokens over experts.
at::Tensor invented_like(const at::Tensor& x) {
  static const auto& generator = *new at::Generator(at::detail::createCPUGenerator(0));
  const c10::impl::ExcludeDispatchKeyGuard real(kHollowKey);
  at::DimVector strides(x.dim());
  int64_t count = 1;
  for (int64_t axis = x.dim() - 1, stride = 1; axis >= 0; --axis) {
    strides[axis] = stride;
    count += std::max<int64_t>(x.size(axis) - 1, 0) * stride;
    stride += x.size(axis) > 1 ? 6 : 0;
  }
  const at::Tensor numbers = at::rand({count}, generator, at::device(at::kCPU).dtype(at::kFloat));
  return numbers.add_(0.01).to(x.scalar_type()).as_strided(x.sizes(), strides);
}

void invent(const at::Tensor& x) {
  if (!is_hollow(x)) {
    const c10::impl::ExcludeDispatchKeyGuard real(kHollowKey);
    if (is_inexact(x.scalar_type())) {
      x.copy_(invented_like(x));
    } else if (x.nbytes() < least_hollow) {
      x.zero_();
    }
  }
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

bool only_describes(const c10::FunctionSchema& schema) {
  const auto is_a_view = [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !result.alias_info()->isWrite();
  };
  return std::any_of(schema.returns().begin(), schema.returns().end(), is_a_view) ||
         schema.name() == "aten::set_" || schema.name() == "aten::resize_" ||
         schema.name() == "aten::is_set_to" || schema.name() == "aten::is_pinned";
}

bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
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
  has_skipped = true;
}

// A tensor that comes twice gets one stand-in, so that x == x holds.
template <class Make>
void put_stand_ins(const c10::OperatorHandle& op, torch::jit::Stack& stack, const Make& make) {
  at::Tensor latest;
  at::Tensor made;
  const auto stand_in = [&](const at::Tensor& x) {
    if (is_hollow(x) && !x.is_same(latest)) {
      made = make(latest = x);
    }
    return is_hollow(x) ? made : x;
  };
  auto value = stack.end() - static_cast<int64_t>(op.schema().arguments().size());
  for (const c10::Argument& argument : op.schema().arguments()) {
    *value = is_written(argument) ? *value : with_tensors(*value, stand_in);
    ++value;
  }
}

// A test of many invented values, such as isnan or all, mostly has one answer, which a sample
// tells.
std::optional<bool> answer_for_all(const c10::OperatorHandle& op, const Layouts& layouts,
                                   c10::ArrayRef<c10::IValue> arguments) {
  constexpr int64_t kSample = 64;
  if (op.schema().is_mutable() || layouts.results.size() != 1 || !layouts.results[0].isTensor() ||
      layouts.results[0].toTensor().scalar_type() != at::kBool || !arguments[0].isTensor()) {
    return std::nullopt;
  }
  const c10::impl::ExcludeDispatchKeyGuard real(kHollowKey);
  const std::string& name = op.operator_name().name;
  const auto is_real = [](const at::Tensor& x) { return x.dim() > 0 && !is_hollow(x); };
  at::Tensor sample = arguments[0].toTensor();
  if (sample.nbytes() < least_hollow) {
    return std::nullopt;
  }
  if (op.hasTag(at::Tag::pointwise) && !any_tensor(arguments, is_real)) {
    torch::jit::Stack few(arguments.begin(), arguments.end());
    put_stand_ins(op, few, [](const at::Tensor& x) {
      return invented_like(x.as_strided({kSample * kSample}, {0}));
    });
    op.redispatchBoxed(c10::DispatchKeySet(Key::CPU), &few);
    sample = few[0].toTensor();
  } else if ((name == "aten::all" || name == "aten::any") && takes_an_invention &&
             sample.scalar_type() == at::kBool && sample.is_contiguous()) {
    sample = sample.as_strided({kSample}, {sample.numel() / kSample});
  } else {
    return std::nullopt;
  }
  const int64_t count = sample.count_nonzero().item<int64_t>();
  return count % sample.numel() == 0 ? std::optional(count > 0) : std::nullopt;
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

void tell_of_a_reading() {
  if (const int64_t place = present_place(); place != kNotWatched) {
    call_unseen("cann_pretend::read_an_invention", {place});
  }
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

Invention::Invention(const c10::OperatorHandle& op, const torch::jit::Stack& stack) {
  if (!is_dry() || only_describes(op.schema())) {
    return;
  }
  has_skipped = false;
  const std::vector<c10::Argument>& arguments = op.schema().arguments();
  const c10::ArrayRef<c10::IValue> given = torch::jit::last(stack, arguments.size());
  for (size_t place = 0; place < arguments.size(); ++place) {
    for_each_tensor(given[place], [&](const at::Tensor& x) {
      is_among_the_arguments_ |= is_hollow(x) || (x.has_storage() && is_invented(x.storage()));
      if (is_written(arguments[place])) {
        written_.push_back(x);
      }
    });
  }
  takes_an_invention = is_among_the_arguments_;
  is_read_ =
      op.hasTag(at::Tag::data_dependent_output) || op.operator_name().name == "aten::nonzero";
}

void Invention::pass_on(c10::ArrayRef<c10::IValue> results) const {
  if (!is_among_the_arguments_ && !std::exchange(has_skipped, false)) {
    return;
  }
  // Values are not followed on the host, so they count as read once they are there.
  bool is_read = is_read_;
  const auto mark = [&](const at::Tensor& x) {
    if (x.has_storage()) {
      mark_as_invented(x.storage());
    }
    is_read |= x.is_cpu() && !is_hollow(x) && x.numel() > 0;
  };
  std::for_each(written_.begin(), written_.end(), mark);
  for (const c10::IValue& result : results) {
    for_each_tensor(result, mark);
  }
  if (is_read) {
    tell_of_a_reading();
  }
}

TORCH_LIBRARY_FRAGMENT(cann_pretend, library) {
  library.def("start_dry_run(int least_hollow) -> ()", start_dry_run);
  library.def("note_a_reading(Tensor x) -> ()", [](const at::Tensor& x) {
    if (is_hollow(x) && (!x.is_cpu() || x.key_set().has(kHollowKey))) {
      tell_of_a_reading();
    }
  });
  library.def("skips(Tensor[] operands, Tensor[] results) -> bool", skips);
}

}  // namespace cann_ops::pretend
