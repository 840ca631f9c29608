// The layouts of a call's results, from its Meta kernel. A job has few signatures, so they are
// kept.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>
#include <c10/util/hash.h>

namespace cann_ops::pretend {

template <class Visit>
void for_each_tensor(const c10::IValue& value, const Visit& visit) {
  if (value.isTensor() && value.toTensor().defined()) {
    visit(value.toTensor());
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    for (const c10::IValue& item : value.toListRef()) {
      for_each_tensor(item, visit);
    }
  }
}

template <class Test>
bool any_tensor(c10::ArrayRef<c10::IValue> values, const Test& test) {
  bool holds = false;
  for (const c10::IValue& value : values) {
    for_each_tensor(value, [&](const at::Tensor& x) { holds |= test(x); });
  }
  return holds;
}

template <class Change>
c10::IValue with_tensors(const c10::IValue& value, const Change& change) {
  if (value.isTensor() && value.toTensor().defined()) {
    return change(value.toTensor());
  }
  if (!value.isTensorList() && !value.isOptionalTensorList()) {
    return value;
  }
  c10::impl::GenericList changed(value.toList().elementType());
  for (const c10::IValue& item : value.toListRef()) {
    changed.push_back(with_tensors(item, change));
  }
  return changed;
}

inline bool only_describes(const c10::FunctionSchema& schema) {
  const auto is_a_view = [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !result.alias_info()->isWrite();
  };
  return std::any_of(schema.returns().begin(), schema.returns().end(), is_a_view) ||
         schema.name() == "aten::set_" || schema.name() == "aten::resize_" ||
         schema.name() == "aten::is_set_to" || schema.name() == "aten::is_pinned";
}

inline bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

// With meta tensors. The arguments are as the call left them.
struct Layouts {
  torch::jit::Stack arguments;
  torch::jit::Stack results;
};

// A float's value changes no layout, and an optimizer has new ones at each step.
inline void describe(const c10::IValue& value, std::vector<int64_t>& words) {
  if (value.isTensor() && value.toTensor().defined()) {
    const at::Tensor& x = value.toTensor();
    words.insert(words.end(), {x.dim(), static_cast<int64_t>(x.scalar_type()),
                               int64_t{x.unsafeGetTensorImpl()->is_wrapped_number()}});
    words.insert(words.end(), x.sizes().begin(), x.sizes().end());
    words.insert(words.end(), x.strides().begin(), x.strides().end());
  } else if (value.isList()) {
    words.push_back(static_cast<int64_t>(value.toListRef().size()));
    for (const c10::IValue& item : value.toListRef()) {
      describe(item, words);
    }
  } else if (value.isInt() || value.isBool() || value.isString()) {
    words.push_back(static_cast<int64_t>(c10::IValue::hash(value)));
  } else {
    words.push_back(value.isDouble() ? -1 : -2);
  }
}

inline std::shared_ptr<const Layouts> asked_of_meta(const c10::OperatorHandle& op,
                                                    c10::ArrayRef<c10::IValue> arguments) {
  const auto twin = [](const at::Tensor& x) -> at::Tensor {
    const bool is_a_number = x.unsafeGetTensorImpl()->is_wrapped_number();
    return is_a_number ? x
                       : at::Tensor(at::detail::empty_strided_meta(x.sizes(), x.strides(),
                                                                   x.scalar_type()));
  };
  auto layouts = std::make_shared<Layouts>();
  for (const c10::IValue& argument : arguments) {
    layouts->arguments.push_back(argument.isGenerator() ? c10::IValue()
                                                        : with_tensors(argument, twin));
  }
  layouts->results = layouts->arguments;
  const at::DisableRecordFunctionGuard unseen;
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::Meta), &layouts->results);
  return layouts;
}

// Null for a call that the Meta kernel refuses. The CPU's then raises its own error, or runs it.
inline std::shared_ptr<const Layouts> tried_on_meta(const c10::OperatorHandle& op,
                                                    c10::ArrayRef<c10::IValue> arguments) {
  const auto words_of_a_failure = [&]() -> std::string {
    try {
      asked_of_meta(op, arguments);
    } catch (const std::exception& error) {
      return error.what();
    }
    return "";
  };
  try {
    return asked_of_meta(op, arguments);
  } catch (const c10::NotImplementedError&) {
    const bool only_writes = op.schema().is_mutable() && op.schema().returns().empty();
    return only_writes ? std::make_shared<Layouts>() : nullptr;
  } catch (const std::exception& error) {
    // The kernel may be Python, and an error that does not come again was a signal's.
    const std::string again = words_of_a_failure();
    if (again.empty() || again.compare(0, 8, error.what(), 0, 8) != 0) {
      throw;
    }
    return nullptr;
  }
}

// Null also for a call whose results depend on values.
inline std::shared_ptr<const Layouts> layouts_of(const c10::OperatorHandle& op,
                                                 c10::ArrayRef<c10::IValue> arguments) {
  constexpr size_t kMostKept = 1 << 14;
  using Words = std::vector<int64_t>;
  thread_local auto& kept =
      *new std::unordered_map<Words, std::shared_ptr<const Layouts>, c10::hash<Words>>;
  Words words{reinterpret_cast<int64_t>(&op.schema())};
  for (const c10::IValue& argument : arguments) {
    describe(argument, words);
  }
  if (const auto found = kept.find(words); found != kept.end()) {
    return found->second;
  }
  const auto layouts =
      op.hasTag(at::Tag::data_dependent_output) ? nullptr : tried_on_meta(op, arguments);
  if (kept.size() >= kMostKept) {
    kept.clear();
  }
  return kept[words] = layouts;
}

}  // namespace cann_ops::pretend
