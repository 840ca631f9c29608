#include "pretend/invention.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/rand.h>
#include <torch/library.h>

#include "pretend/audit.h"
#include "pretend/device.h"
#include "pretend/hollow.h"
#include "pretend/memory.h"

namespace cann_ops::pretend {
namespace {

thread_local bool has_skipped = false;
thread_local bool takes_an_invention = false;

void tell_of_a_reading() {
  if (const int64_t place = present_place(); place != kNotWatched) {
    call_unseen("cann_pretend::read_an_invention", {place});
  }
}

}  // namespace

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

void put_stand_ins(const c10::OperatorHandle& op, torch::jit::Stack& stack,
                   at::Tensor (*make)(const at::Tensor&)) {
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

void Invention::note_a_skipped_call() { has_skipped = true; }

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
  library.def("note_a_reading(Tensor x) -> ()", [](const at::Tensor& x) {
    if (is_hollow(x) && (!x.is_cpu() || x.key_set().has(kHollowKey))) {
      tell_of_a_reading();
    }
  });
}

}  // namespace cann_ops::pretend
