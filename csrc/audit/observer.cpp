// Shows audit() every call of an op, through the RecordFunction callbacks that torch's profiler
// uses. Unlike a dispatch mode, they change nothing about a call, see a composite op before torch
// takes it apart, and fire in every thread. Python judges a call the first time that its signature
// is seen, and after that only if it was not fine.
#include <ATen/Parallel.h>
#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include "aten/backend.h"
#include "aten/operands.h"
#include "aten/signature.h"
#include "audit/nodes.h"
#include "audit/python_error.h"

namespace cann_ops::audit {
namespace {

using torch::jit::Stack;

// The values are those of _audit/handling.py.
enum Handling : uint8_t {
  kBuiltFromOthers,  // its inner calls are watched
  kRunsPython,       // as are those of a custom op, which have their own lines
  kSilent,           // it launches nothing
  kJudged,           // its inner calls are not watched
  kServedWhole,      // nor are those of its gradient, and the values of floats matter
  kJudgedByValue,    // as kJudged, and the values of floats matter
};

// What Python says of a call that need not be shown to it again.
enum Outcome : uint8_t { kAskAgain, kFineOnTheHost, kFineOnAnNpu, kNoCall };
constexpr int kOnThisStackOnly = 4;  // is added to one

// One audit. A slot is reused and never freed, so that a callback takes no lock.
struct Watch {
  std::atomic<uint64_t> thread;  // or 0 for all
  std::atomic<uint64_t> chip;    // a hash of its name
  std::array<std::atomic<int64_t>, kNoCall + 1> outcomes;
};
std::array<Watch, 64> watches;
std::atomic<uint64_t> open_slots;
aten::SignatureCache known_outcomes;
at::CallbackHandle callback;
std::atomic<uint64_t (*)()> stack_hasher;  // the shortcut library's, which has Python's headers
std::atomic<uint64_t> epoch;               // Python forgets its places when the last audit closes

struct Op {
  c10::OperatorHandle handle;
  std::string name;
  Handling handling;
};

// Each call and each node of a backward pass saves this at its start, and restores it at its end.
struct Scope {
  bool is_hidden = false;
  bool is_in_aten_op = false;
  bool is_in_wrapper = false;
  uint64_t forward_thread = 0;
  // In a hidden node. Python code that runs there, as a checkpoint's does, changes the grad mode.
  std::optional<bool> hides_grad_mode;
};

struct Thread {
  Scope scope;
  std::optional<int64_t> place;  // of the outermost aten op
  int64_t forward_place = -1;    // of the latest node
  uint64_t first_unnoted_node = 0;
  std::exception_ptr interruption;
  std::unordered_map<const char*, Op> ops;
  std::unordered_map<uint64_t, int64_t> places;  // by `stack_key`
};
thread_local Thread this_thread;

struct Context : at::ObserverContext {
  Scope outer;
  const Op* op = nullptr;
  bool hides_its_nodes = false;
  uint64_t first_node = 0;
  int exceptions = 0;
  uint64_t signature = 0;
  uint64_t slots_to_ask = 0;
  uint64_t stack = 0;
  Stack arguments;
};

// torch logs and drops whatever a callback throws. A signal's handler often raises in here, as
// this is the first Python code after a long op, so Python is given the exception back.
int64_t ask(const c10::OperatorHandle& op, Stack arguments, int64_t if_interrupted) {
  const bool was_hidden = std::exchange(this_thread.scope.is_hidden, true);
  int64_t answer = if_interrupted;
  try {
    answer = aten::call_python(op, std::move(arguments))[0].toInt();
  } catch (const c10::Error& error) {
    TORCH_WARN_ONCE("audit() missed a call: ", error.what_without_backtrace());
  } catch (...) {
    this_thread.interruption = std::current_exception();
    aten::call_python(aten::python_op("cann_internal::audit_interrupted"), {});
  }
  this_thread.scope.is_hidden = was_hidden;
  return answer;
}

// Equal for two calls that Python would give one place. Zero if that cannot be told.
uint64_t stack_key() {
  const auto hasher = stack_hasher.load();
  if (hasher == nullptr) {
    return 0;
  }
  aten::Signature key;
  key.add(hasher());
  key.add(this_thread.forward_place);
  key.add(epoch.load());
  return key.value();
}

int64_t present_place() {
  static const c10::OperatorHandle op = aten::python_op("cann_internal::audit_place");
  constexpr size_t kMostPlaces = 1 << 14;
  if (!this_thread.place || !this_thread.scope.is_in_aten_op) {
    auto& places = this_thread.places;
    if (places.size() >= kMostPlaces) {
      places.clear();
    }
    const uint64_t key = stack_key();
    const auto found = key == 0 ? places.end() : places.find(key);
    this_thread.place = found != places.end()
                            ? found->second
                            : places[key] = ask(op, {this_thread.forward_place}, -1);
  }
  return *this_thread.place;
}

// Null for a record that is not an op's. The name's address tells one overload from another.
const Op* op_of(const at::RecordFunction& record) {
  static const c10::OperatorHandle ask_op = aten::python_op("cann_internal::audit_handling");
  const char* const address = record.name();
  auto& ops = this_thread.ops;
  if (const auto found = ops.find(address);
      found != ops.end() && found->second.name.rfind(address, 0) == 0) {
    return &found->second;
  }
  const auto name = record.operator_name();
  const auto handle = name ? c10::Dispatcher::singleton().findSchema(*name) : std::nullopt;
  const int64_t handling = handle ? ask(ask_op, {c10::toString(*name)}, -1) : -1;
  if (!name || !handle || handling < 0) {
    return nullptr;
  }
  const Op op{*handle, c10::toString(*name), static_cast<Handling>(handling)};
  return &ops.insert_or_assign(address, op).first->second;
}

uint64_t slots_of_this_thread() {
  uint64_t slots = 0;
  for (uint64_t open = open_slots; open != 0; open &= open - 1) {
    const uint64_t thread = watches[__builtin_ctzll(open)].thread;
    if (thread == 0 || thread == at::RecordFunction::currentThreadId() ||
        thread == this_thread.scope.forward_thread) {
      slots |= open & -open;
    }
  }
  return slots;
}

// What one pass over a call's arguments finds.
struct Survey {
  aten::Signature signature;
  c10::DispatchKeySet keys;
  bool has_fake = false;
  bool has_wrapper = false;
  const at::Tensor* first = nullptr;

  void add(const c10::IValue& value, bool by_value) {
    if (aten::holds_tensor(value)) {
      add(value.toTensor());
    } else if (value.isList()) {
      signature.add(value.toListRef().size());
      for (const c10::IValue& item : value.toListRef()) {
        add(item, by_value);
      }
    } else if (value.isInt() || value.isString() || value.isDevice() || value.isBool() ||
               (by_value && value.isDouble())) {
      signature.add(c10::IValue::hash(value));
    }
    signature.add(value.isDouble() + 2 * value.isComplexDouble() + 4 * value.isNone());
  }

  void add(const at::Tensor& tensor) {
    first = first == nullptr ? &tensor : first;
    keys = keys | tensor.key_set();
    if (tensor.key_set().has(c10::DispatchKey::Python)) {
      const bool is_fake = tensor.has_storage() && tensor.storage().device_type() == c10::kMeta;
      (is_fake ? has_fake : has_wrapper) = true;
    }
    if (!has_wrapper && !is_transformed()) {
      static std::atomic<uint64_t> symbolic_calls = 0;  // no two of which share a signature
      signature.add(tensor);
      signature.add(tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides() ? ++symbolic_calls
                                                                               : 0);
      signature.add(tensor.unsafeGetTensorImpl()->is_wrapped_number());
      signature.add(tensor.has_storage() && first->has_storage() && tensor.is_alias_of(*first));
    }
  }

  bool is_transformed() const {
    using Key = c10::DispatchKey;
    return keys.has(Key::FuncTorchBatched) || keys.has(Key::FuncTorchGradWrapper) ||
           keys.has(Key::Batched) || keys.has(Key::Functionalize);
  }

  // Autocast, like a transform, calls the op again with the arguments that the device then gets.
  bool is_autocast(const c10::OperatorHandle& op) const {
    const c10::DispatchKeySet active = keys - c10::impl::tls_local_dispatch_key_set().excluded_;
    const auto casts = [&](c10::DispatchKey key) {
      return active.has(key) && op.hasKernelForDispatchKey(key);
    };
    return casts(c10::DispatchKey::AutocastCPU) || casts(c10::DispatchKey::AutocastPrivateUse1) ||
           casts(c10::DispatchKey::AutocastCUDA);
  }
};

uint64_t signature_for(const Context& context, const Watch& watch, uint64_t stack = 0) {
  aten::Signature signature;
  signature.add(stack);
  signature.add(context.signature);
  signature.add(watch.chip.load());
  return signature.value();
}

void begin_call(const at::RecordFunction& record, uint64_t slots, Context& context) {
  Scope& scope = this_thread.scope;
  const Handling handling = context.op->handling;
  if (!scope.is_in_aten_op) {
    this_thread.place.reset();
  }
  scope.is_in_aten_op |= handling != kRunsPython;
  if (handling <= kRunsPython) {
    return;
  }
  Survey survey;
  for (const c10::IValue& argument :
       record.inputs().slice(0, handling == kSilent ? 0 : record.inputs().size())) {
    survey.add(argument, handling >= kServedWhole);
  }
  if (survey.has_wrapper || survey.is_transformed() || survey.is_autocast(context.op->handle)) {
    scope.is_in_wrapper |= survey.has_wrapper;
    return;
  }
  scope.is_hidden = true;
  context.hides_its_nodes = handling == kServedWhole;
  // A wrapper such as DTensor first tries the op on fake tensors of its global shape.
  if (handling == kSilent || (survey.has_fake && scope.is_in_wrapper)) {
    return;
  }
  survey.signature.add(record.name());
  survey.signature.add(aten::switch_state());
  survey.signature.add(c10::get_default_dtype_as_scalartype());
  context.signature = survey.signature.value();
  for (; slots != 0; slots &= slots - 1) {
    Watch& watch = watches[__builtin_ctzll(slots)];
    int outcome = known_outcomes.find(signature_for(context, watch));
    if (outcome == kAskAgain) {
      context.stack = stack_key();
      outcome = known_outcomes.find(signature_for(context, watch, context.stack));
    }
    if (outcome != kAskAgain) {
      ++watch.outcomes[outcome];
    } else {
      context.slots_to_ask |= slots & -slots;
    }
  }
  if (context.slots_to_ask != 0) {
    context.arguments.assign(record.inputs().begin(), record.inputs().end());
  }
}

std::unique_ptr<at::ObserverContext> begin(const at::RecordFunction& record) {
  Scope& scope = this_thread.scope;
  // The pool's threads only work for a call that another thread has shown.
  if (scope.is_hidden || at::in_parallel_region()) {
    return nullptr;
  }
  auto context = std::make_unique<Context>();
  context->outer = scope;
  if (record.scope() == at::RecordScope::BACKWARD_FUNCTION) {
    const Origin origin = origin_of(record.forwardThreadId(), record.seqNr());
    this_thread.forward_place = origin.place;
    scope = {};
    scope.forward_thread = record.forwardThreadId();
    if (origin.is_hidden) {
      scope.hides_grad_mode = c10::GradMode::is_enabled();
    }
    return context;
  }
  const bool is_in_hidden_node = scope.hides_grad_mode == c10::GradMode::is_enabled();
  const uint64_t slots = slots_of_this_thread();
  context->op = slots == 0 ? nullptr : op_of(record);
  if (context->op == nullptr) {
    return nullptr;
  }
  context->first_node = at::sequence_number::peek();
  context->exceptions = std::uncaught_exceptions();
  begin_call(record, is_in_hidden_node ? 0 : slots, *context);
  context->hides_its_nodes |= is_in_hidden_node;
  return context;
}

c10::IValue as_list(c10::ArrayRef<c10::IValue> values) {
  c10::impl::GenericList list(c10::AnyType::get());
  for (const c10::IValue& value : values) {
    list.push_back(value);
  }
  return list;
}

void end_call(const at::RecordFunction& record, const Context& context) {
  static const c10::OperatorHandle judge = aten::python_op("cann_internal::audit_call");
  const bool raised = std::uncaught_exceptions() > context.exceptions;
  std::optional<PythonErrorSetAside> pending;
  if (raised) {
    pending.emplace();
  }
  const uint64_t first = std::max(context.first_node, this_thread.first_unnoted_node);
  if (const uint64_t end = at::sequence_number::peek(); first < end) {
    note_nodes(first, end, {present_place(), context.hides_its_nodes});
    this_thread.first_unnoted_node = end;
  }
  for (uint64_t slots = context.slots_to_ask; slots != 0; slots &= slots - 1) {
    const int slot = __builtin_ctzll(slots);
    const int64_t answer = ask(
        judge,
        {slot, context.op->name, static_cast<int64_t>(context.signature),
         as_list(context.arguments), as_list(record.outputs()), raised, this_thread.forward_place},
        kAskAgain);
    const int outcome = static_cast<int>(answer % kOnThisStackOnly);
    const uint64_t stack = answer >= kOnThisStackOnly ? context.stack : 0;
    if (answer < kOnThisStackOnly || stack != 0) {
      known_outcomes.keep(signature_for(context, watches[slot], stack), outcome);
    }
    ++watches[slot].outcomes[outcome];
  }
}

void end(const at::RecordFunction& record, at::ObserverContext* given) {
  if (const auto* context = static_cast<const Context*>(given)) {
    const Scope outer = context->outer;
    const auto restore = c10::make_scope_exit([&] { this_thread.scope = outer; });
    if (context->op != nullptr) {
      end_call(record, *context);
    }
  }
}

// Python holds a lock around these two.
int64_t open_watch(const std::string& soc, bool all_threads) {
  TORCH_CHECK(~open_slots != 0, "audit: at most ", watches.size(), " may be open at once");
  const int slot = __builtin_ctzll(~open_slots);
  watches[slot].thread = all_threads ? 0 : at::RecordFunction::currentThreadId();
  watches[slot].chip = std::hash<std::string>()(soc);
  for (std::atomic<int64_t>& count : watches[slot].outcomes) {
    count = 0;
  }
  if (open_slots.fetch_or(uint64_t{1} << slot) == 0) {
    callback = at::addGlobalCallback(
        at::RecordFunctionCallback(begin, end)
            .needsInputs(true)
            .needsOutputs(true)
            .scopes({at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION}));
  }
  return slot;
}

void close_watch(int64_t slot) {
  open_slots &= ~(uint64_t{1} << slot);
  if (open_slots == 0) {
    at::removeCallback(callback);
    ++epoch;
  }
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(cann_internal, library) {
  library.def("open_watch(str soc, bool all_threads) -> int", open_watch);
  library.def("set_stack_hasher(int address) -> ()", [](int64_t address) {
    stack_hasher = reinterpret_cast<uint64_t (*)()>(address);  // NOLINT(performance-no-int-to-ptr)
  });
  library.def("close_watch(int slot) -> ()", close_watch);
  library.def("fine_calls(int slot, bool on_npu) -> int", [](int64_t slot, bool on_npu) {
    return watches.at(slot).outcomes[on_npu ? kFineOnAnNpu : kFineOnTheHost].load();
  });
  library.def("raise_interruption() -> ()",
              [] { std::rethrow_exception(std::exchange(this_thread.interruption, nullptr)); });
}

}  // namespace cann_ops::audit
