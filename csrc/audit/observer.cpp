// Shows audit() every call of an op, through the RecordFunction callbacks that torch's profiler
// uses. Unlike a dispatch mode, they change nothing about a call, see a composite op before torch
// takes it apart, and fire in every thread. Python judges a call the first time that its signature
// is seen, and after that only counts it, and only if it was not fine.
#include <ATen/Parallel.h>
#include <ATen/SequenceNumber.h>
#include <ATen/autocast_mode.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include "aten/switch.h"
#include "audit/handling.h"
#include "audit/marks.h"
#include "audit/nodes.h"
#include "audit/survey.h"
#include "audit/watches.h"

namespace cann_ops::audit {
namespace {

// What Python says when it is asked to count a call. The values are those of _audit/answers.py.
enum Outcome : uint8_t { kAskAgain, kFineOnTheHost, kFineOnAnNpu, kNoCall };
constexpr int64_t kOnThisStackOnly = 4;  // is added to one
constexpr int64_t kNotJudgedYet = 8;

// A signature covers all that a verdict reads, so every audit can share this.
aten::SignatureCache known_outcomes;
std::atomic<uint64_t> generation_of_places;
std::atomic<int64_t> npu_settings;  // Python's number for them

// What a verdict reads beside the arguments. _audit/answers.py has them in the same order.
enum Circumstance : uint8_t {
  kIsGradient = 1,
  kInheritsLayout = 2,
  kHasPoolingIndices = 4,
  kIsAutocastByTheCpu = 8,
  kSpansNpus = 16,
};

// Each call and each node of a backward pass saves this at its start, and restores it at its end.
struct Scope {
  bool is_hidden = false;
  bool is_in_aten_op = false;
  bool is_in_wrapper = false;
  bool is_in_node = false;
  uint64_t forward_thread = 0;
  // In a hidden node. Python code that runs there, as a checkpoint's does, changes the grad mode.
  std::optional<bool> hides_grad_mode;
};

struct Thread {
  Scope scope;
  std::optional<int64_t> place;  // of the outermost aten op
  int64_t forward_place = -1;    // of the latest node
  uint64_t first_unnoted_node = 0;
  std::pair<uint64_t, int64_t> latest_hidden_node;  // its call's first node, and its own number
  std::unordered_map<uint64_t, int64_t> places;     // by `stack_key`
};
thread_local Thread this_thread;

struct Context : at::ObserverContext {
  Scope outer;
  const Op* op = nullptr;
  bool hides_its_nodes = false;
  bool is_on_npu = false;
  uint8_t circumstances = 0;
  bool passes_layout_on = false;
  uint64_t first_node = 0;
  int exceptions = 0;
  aten::Switches switches = 0;
  int64_t settings = 0;
  uint64_t signature = 0;
  uint64_t stack = 0;
  c10::SmallVector<std::pair<std::shared_ptr<Watch>, int>, 1> outcomes;
  torch::jit::Stack arguments;  // only if Python may need them
};

uint64_t hash_of(std::initializer_list<uint64_t> words) {
  aten::Signature hash;
  for (const uint64_t word : words) {
    hash.add(word);
  }
  return hash.value();
}

uint64_t stack_key() {
  const uint64_t stack = hash_of_the_stack();
  const auto forward = static_cast<uint64_t>(this_thread.forward_place);
  return stack == 0 ? 0 : hash_of({stack, forward, generation_of_places});
}

int64_t present_place() {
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
                            : places[key] = ask(kPlace, {this_thread.forward_place});
  }
  return *this_thread.place;
}

bool watches_this_thread(const std::shared_ptr<Watch>& watch) {
  return watch->thread == Watch::kAllThreads ||
         watch->thread == at::RecordFunction::currentThreadId() ||
         watch->thread == this_thread.scope.forward_thread;
}

bool watches_the_call(const std::shared_ptr<Watch>& watch, bool is_on_npu) {
  return watches_this_thread(watch) && (is_on_npu || !watch->skips_the_host);
}

void count_if_fine(const Watch& watch, int outcome) {
  if (outcome == kFineOnTheHost || outcome == kFineOnAnNpu) {
    ++watch.fine_calls[outcome - kFineOnTheHost];
  }
}

// `judge` is for a key that Python does not know yet. The answer is an outcome, or more.
template <class Judge>
int64_t ask_to_count(const Watch& watch, int64_t key, uint64_t stack, int64_t bytes,
                     const Judge& judge) {
  const std::array<int64_t, 5> arguments{watch.number, key, static_cast<int64_t>(stack),
                                         this_thread.forward_place, bytes};
  int64_t answer = ask(kCount, arguments);
  if (answer == kNotJudgedYet) {
    judge();
    answer = ask(kCount, arguments);
  }
  return answer == kNoAnswer || answer == kNotJudgedYet ? int64_t{kAskAgain} : answer;
}

// A call's nodes run one after another, from the last to the first.
void count_gradient(const Origin& origin, int64_t node) {
  const auto [call, earlier] =
      std::exchange(this_thread.latest_hidden_node, {origin.first_node, node});
  if (call == origin.first_node && node < earlier) {
    return;
  }
  const bool is_on_npu = (origin.signature & 1) != 0;
  for (const std::shared_ptr<Watch>& watch : std::vector(open_watches())) {
    if (!watches_the_call(watch, is_on_npu)) {
      continue;
    }
    const auto forward = static_cast<int64_t>(hash_of({origin.signature, watch->chip, 0}));
    const auto key = static_cast<int64_t>(hash_of({origin.signature, watch->chip, 2}));
    int64_t outcome = known_outcomes.find(key);
    if (outcome == kAskAgain) {
      outcome = ask_to_count(*watch, key, 0, -1, [&] {
        ask_in_isolation(kJudgeGradient, {key, forward, is_on_npu}, {});
      });
      if (outcome < kOnThisStackOnly) {
        known_outcomes.keep(key, static_cast<int>(outcome));
      }
    }
    count_if_fine(*watch, static_cast<int>(outcome % kOnThisStackOnly));
  }
}

uint8_t circumstances_of(const at::RecordFunction& record, const Survey& survey,
                         const Context& context) {
  const bool inherits = survey.first != nullptr && has_inherited_its_layout(*survey.first);
  const bool has_indices =
      context.op->has(kTakesPoolingIndices) && pooling_indices.holds(record.inputs()[1].toTensor());
  const bool is_autocast = !survey.is_on_npu && at::autocast::is_autocast_enabled(at::kCPU);
  return (context.outer.is_in_node ? kIsGradient : 0) | (inherits ? kInheritsLayout : 0) |
         (has_indices ? kHasPoolingIndices : 0) | (is_autocast ? kIsAutocastByTheCpu : 0) |
         (survey.spans_npus ? kSpansNpus : 0);
}

// As an `Origin` holds it.
uint64_t marked(uint64_t signature, const Context& context) {
  return (signature & ~uint64_t{1}) | 2U | (context.is_on_npu ? 1U : 0U);
}

void look_up(const at::RecordFunction& record, const Survey& survey, Context& context) {
  context.switches = aten::present_switches();
  context.settings = npu_settings;
  context.signature =
      marked(hash_of({survey.signature.value(), context.op->identity, context.switches,
                      static_cast<uint64_t>(c10::get_default_dtype_as_scalartype()),
                      static_cast<uint64_t>(context.settings), context.circumstances}),
             context);
  for (const std::shared_ptr<Watch>& watch : open_watches()) {
    if (watches_the_call(watch, survey.is_on_npu)) {
      context.outcomes.emplace_back(watch, kAskAgain);
    }
  }
  for (auto& [watch, outcome] : context.outcomes) {
    outcome = known_outcomes.find(hash_of({context.signature, watch->chip, 0}));
    if (outcome == kAskAgain) {
      context.stack = stack_key();
      outcome = known_outcomes.find(hash_of({context.signature, watch->chip, context.stack}));
    }
    if (outcome == kAskAgain) {
      context.arguments.assign(record.inputs().begin(), record.inputs().end());
    }
  }
}

void begin_call(const at::RecordFunction& record, bool is_counted, Context& context) {
  Scope& scope = this_thread.scope;
  const Op& op = *context.op;
  if (!scope.is_in_aten_op) {
    this_thread.place.reset();
  }
  scope.is_in_aten_op |= op.handling != kRunsPython;
  if (op.handling <= kRunsPython) {
    return;
  }
  if (op.handling == kSilent) {
    scope.is_hidden = true;
    context.passes_layout_on = !record.inputs().empty() && aten::holds_tensor(record.inputs()[0]) &&
                               has_inherited_its_layout(record.inputs()[0].toTensor());
    return;
  }
  const Survey survey(record.inputs(), op.has(kReadsNumbers));
  if (survey.has_wrapper || survey.is_transformed() || survey.is_autocast(op.handle)) {
    scope.is_in_wrapper |= survey.has_wrapper;
    return;
  }
  scope.is_hidden = true;
  context.hides_its_nodes = op.handling == kServedWhole;
  context.is_on_npu = survey.is_on_npu;
  context.circumstances = circumstances_of(record, survey, context);
  context.passes_layout_on =
      !op.has(kKeepsLayout) || (context.circumstances & kInheritsLayout) != 0;
  // A wrapper such as DTensor first tries the op on fake tensors of its global shape.
  if (is_counted && !(survey.has_fake && scope.is_in_wrapper)) {
    look_up(record, survey, context);
  }
}

std::unique_ptr<at::ObserverContext> begin(const at::RecordFunction& record) {
  Scope& scope = this_thread.scope;
  // The pool's threads only work for a call that another thread has shown.
  if (scope.is_hidden || is_asking() || at::in_parallel_region()) {
    return nullptr;
  }
  auto context = std::make_unique<Context>();
  context->outer = scope;
  if (record.scope() == at::RecordScope::BACKWARD_FUNCTION) {
    const Origin origin = origin_of(record.forwardThreadId(), record.seqNr());
    this_thread.forward_place = origin.place;
    scope = {};
    scope.is_in_node = true;
    scope.forward_thread = record.forwardThreadId();
    if (origin.is_hidden()) {
      scope.hides_grad_mode = c10::GradMode::is_enabled();
      count_gradient(origin, record.seqNr());
    }
    return context;
  }
  const bool is_in_hidden_node = scope.hides_grad_mode == c10::GradMode::is_enabled();
  const auto& watches = open_watches();
  const bool is_watched = std::any_of(watches.begin(), watches.end(), watches_this_thread);
  context->op = is_watched ? op_of(record) : nullptr;
  if (context->op == nullptr) {
    return nullptr;
  }
  context->first_node = at::sequence_number::peek();
  context->exceptions = std::uncaught_exceptions();
  begin_call(record, !is_in_hidden_node, *context);
  context->hides_its_nodes |= is_in_hidden_node;
  return context;
}

// Some results' sizes depend on values, which no signature covers. -1 if it is not known yet.
int64_t bytes_of(c10::ArrayRef<c10::IValue> values) {
  int64_t total = 0;
  for (const c10::IValue& value : values) {
    int64_t bytes = value.isList() ? bytes_of(value.toListRef()) : 0;
    if (aten::holds_tensor(value)) {
      const at::Tensor& x = value.toTensor();
      bytes = aten::has_fixed_strides(x) ? x.numel() * x.element_size() : -1;
    }
    if (bytes < 0) {
      return -1;
    }
    total += bytes;
  }
  return total;
}

c10::IValue as_list(c10::ArrayRef<c10::IValue> values) {
  c10::impl::GenericList list(c10::AnyType::get());
  for (const c10::IValue& value : values) {
    list.push_back(without_its_class(value));
  }
  return list;
}

int ask_about(const at::RecordFunction& record, const Context& context, const Watch& watch,
              bool raised) {
  const int64_t bytes = bytes_of(record.outputs());
  // An outcome that is kept under such a signature is never found, so Python counts each call.
  const uint64_t signature = context.op->has(kReadsResultSizes)
                                 ? hash_of({context.signature, static_cast<uint64_t>(bytes)})
                                 : context.signature;
  const auto key = static_cast<int64_t>(hash_of({signature, watch.chip, raised}));
  const int64_t answer = ask_to_count(watch, key, context.stack, bytes, [&] {
    ask_in_isolation(
        kJudge,
        {watch.number, key, raised, static_cast<int64_t>(context.switches), context.settings,
         context.circumstances},
        as_list({context.op->name, as_list(context.arguments), as_list(record.outputs())}));
  });
  const int outcome = static_cast<int>(answer % kOnThisStackOnly);
  const uint64_t stack = answer >= kOnThisStackOnly ? context.stack : 0;
  if (!raised && outcome != kAskAgain && (answer < kOnThisStackOnly || stack != 0)) {
    known_outcomes.keep(hash_of({signature, watch.chip, stack}), outcome);
  }
  return outcome;
}

void end_call(const at::RecordFunction& record, const Context& context) {
  const bool raised = std::uncaught_exceptions() > context.exceptions;
  const uint64_t first = std::max(context.first_node, this_thread.first_unnoted_node);
  if (const uint64_t end = at::sequence_number::peek(); first < end && !raised) {
    const uint64_t hidden = context.hides_its_nodes ? marked(context.signature, context) : 0;
    note_nodes(first, end, {present_place(), hidden, first});
    this_thread.first_unnoted_node = end;
  }
  for (const c10::IValue& result : record.outputs()) {
    if (context.passes_layout_on && aten::holds_tensor(result) &&
        is_channels_last(result.toTensor())) {
      inherited_layouts.add(result.toTensor());
    }
  }
  if (context.op->has(kGivesPoolingIndices) && record.outputs().size() == 2) {
    pooling_indices.add(record.outputs()[1].toTensor());
  }
  for (const auto& [watch, known] : context.outcomes) {
    const int outcome = known == kAskAgain ? ask_about(record, context, *watch, raised) : known;
    if (!raised) {
      count_if_fine(*watch, outcome);
    }
  }
}

void end(const at::RecordFunction& record, at::ObserverContext* given) {
  if (const auto* context = static_cast<const Context*>(given)) {
    const auto restore = c10::make_scope_exit([&] { this_thread.scope = context->outer; });
    if (context->op != nullptr) {
      end_call(record, *context);
    }
  }
}

}  // namespace

at::RecordFunctionCallback observer() {
  return at::RecordFunctionCallback(begin, end)
      .needsInputs(true)
      .needsOutputs(true)
      .scopes({at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION});
}

TORCH_LIBRARY_FRAGMENT(cann_internal, library) {
  // These two do nothing, and are called so that an audit sees what a real NPU would do.
  library.def("synchronize(Device device) -> ()", [](c10::Device /*device*/) {});
  library.def("collective_of_the_host(Tensor x, Device device) -> ()",
              [](const at::Tensor& /*x*/, c10::Device /*device*/) {});
  // For a kernel whose inner calls are to be watched after all. The end of its call undoes it.
  library.def("unhide() -> ()", [] { this_thread.scope.is_hidden = false; });
  // The address of a function that gives the present call's place, or -2 if no audit is open.
  library.def("place_finder() -> int", [] {
    int64_t (*const find)() = [] {
      return open_watches().empty() || is_asking() ? -2 : present_place();
    };
    return reinterpret_cast<int64_t>(find);
  });
  library.def("forget_places() -> ()", [] { ++generation_of_places; });
  library.def("forget_outcome(int key) -> ()",
              [](int64_t key) { known_outcomes.keep(key, kAskAgain); });
  library.def("set_npu_settings(int number) -> ()", [](int64_t number) { npu_settings = number; });
}

}  // namespace cann_ops::audit
