// The Autograd implementation, written as torch writes its own: a backward node and a forward
// gradient. torch::autograd::Function and torch.library.register_autograd do not work under
// torch.func.
#pragma once

#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/dynamo/compiled_autograd.h>

#include <tuple>
#include <vector>

#include "ops/op.h"

namespace cann_ops {

// Keeps the input's sizes and the op's lists, and never the input.
template <class Op, class... Lists>
class Backward : public torch::autograd::Node {
  using Gradients = torch::autograd::variable_list;
  using Saved = std::tuple<std::vector<c10::SymInt>, std::vector<typename Lists::value_type>...>;

 public:
  Backward(const at::Tensor& self, Lists... lists)
      : Node(torch::autograd::collect_next_edges(self)),
        saved_(self.sym_sizes().vec(), lists.vec()...) {}

  std::string name() const override { return Op::kNode; }

  Gradients apply(Gradients&& grads) override { return differentiate(grads, saved_); }

  // This and the next serve compiled autograd.
  void compiled_args(torch::dynamo::autograd::CompiledNodeArgs& args) const override {
    std::apply([&](const auto&... list) { (args.collect(list), ...); }, saved_);
  }

  Gradients apply_with_saved(const Gradients& grads,
                             torch::dynamo::autograd::SwapSavedVariables& swap) override {
    using namespace torch::dynamo::autograd;
    PackedArgs packed;
    std::vector<at::TypePtr> schema;
    const auto pack = [&](auto& list) {
      swap.before(list);
      packed.pack(list);
      swap.after(list);
      schema.push_back(IValuePacker<std::decay_t<decltype(list)>>::packed_type());
    };
    std::apply([&](auto&... list) { (pack(list), ...); }, saved_);

    const auto& compiler = getPyCompilerInterface();
    const std::string function =
        compiler->bind_function(swap.get_py_compiler(), name(), differentiate_packed, schema,
                                /*is_custom_function=*/true, /*is_traceable=*/true);
    using OutputMetadata = std::vector<std::optional<torch::autograd::InputMetadata>>;
    return compiler->call_function(
        swap.get_py_compiler(), "apply_functional", function, grads, packed.vec(),
        IValuePacker<OutputMetadata>::pack(get_input_metadata(next_edges())));
  }

 private:
  static Gradients differentiate(const Gradients& grads, const Saved& saved) {
    if (!grads[0].defined()) {
      return {at::Tensor()};
    }
    return {
        std::apply([&](const auto&... list) { return Op::gradient(grads[0], list...); }, saved)};
  }

  static Gradients differentiate_packed(const Gradients& grads,
                                        const std::vector<c10::IValue>& values) {
    torch::dynamo::autograd::PackedArgs packed(values);
    Saved saved;
    std::apply(
        [&](auto&... list) { ((list = packed.unpack<std::decay_t<decltype(list)>>()), ...); },
        saved);
    return differentiate(grads, saved);
  }

  Saved saved_;
};

// torch holds nodes by shared_ptr in older releases and by intrusive_ptr in newer ones.
template <class Node, class... Arguments>
auto make_node(const Arguments&... arguments) {
  using Pointer = decltype(torch::autograd::Edge::function);
  if constexpr (std::is_same_v<Pointer, std::shared_ptr<torch::autograd::Node>>) {
    // deleteNode, found by its argument, frees a long chain of nodes without recursion.
    return std::shared_ptr<Node>(new Node(arguments...), [](Node* node) { deleteNode(node); });
  } else {
    return c10::make_intrusive<Node>(arguments...);
  }
}

template <class Op, class Signature = typename Op::Signature>
struct AutogradImplementation;

template <class Op, class... Lists>
struct AutogradImplementation<Op, at::Tensor(const at::Tensor&, Lists...)> {
  static at::Tensor run(c10::DispatchKeySet keys, const at::Tensor& self, Lists... lists) {
    at::Tensor result = [&] {
      const at::AutoDispatchBelowADInplaceOrView below_autograd;
      return handle<Op>().redispatch(keys & c10::after_ADInplaceOrView_keyset, self, lists...);
    }();
    if (torch::autograd::compute_requires_grad(self)) {
      torch::autograd::set_history(result, make_node<Backward<Op, Lists...>>(self, lists...));
    }
    // Every op is linear, so a tangent goes through the op itself.
    if (const at::Tensor& tangent = self._fw_grad(/*level=*/0); tangent.defined()) {
      result._set_fw_grad(handle<Op>().call(tangent, lists...), /*level=*/0,
                          /*is_inplace_op=*/false);
    }
    return result;
  }
};

}  // namespace cann_ops
