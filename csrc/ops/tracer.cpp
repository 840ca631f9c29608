// Records the ops for torch.jit.trace. torch's fallback cannot take a bound below -2^62, and would
// turn one that comes from a shape into a constant.
#include "ops/tracer.h"

#include <ATen/TracerMode.h>
#include <torch/csrc/jit/frontend/tracer.h>
#include <torch/csrc/jit/ir/ir.h>
#include <torch/library.h>

namespace cann_ops {
namespace {

namespace tracer = torch::jit::tracer;

// Notes that an entry of a list of the next op is this traced tensor, and gives its value.
int64_t trace_entry(const std::string& list, int64_t length, int64_t index,
                    const at::Tensor& entry) {
  tracer::ArgumentStash::stashIntArrayRefElem(list, length, index, entry);
  const at::tracer::impl::NoTracerDispatchMode unrecorded;
  return entry.item<int64_t>();
}

}  // namespace

void record_in_trace(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                     torch::jit::Stack* stack) {
  const auto& arguments = op.schema().arguments();
  const auto& state = tracer::getTracingState();
  torch::jit::Node* node = nullptr;
  if (state) {
    node = state->createNode(c10::Symbol::fromQualString(op.schema().name()), 0);
    tracer::recordSourceLocation(node);
    const auto given = torch::jit::last(stack, arguments.size());
    tracer::addInputs(node, "self", given[0].toTensor());
    for (size_t i = 1; i < arguments.size(); ++i) {
      std::vector<int64_t> values;
      for (const c10::IValue& value : given[i].toListRef()) {
        values.push_back(value.toSymInt().expect_int());
      }
      tracer::addInputs(node, arguments[i].name().c_str(), at::IntArrayRef(values));
    }
    state->insertNode(node);
  }
  {
    const at::tracer::impl::NoTracerDispatchMode unrecorded;
    op.redispatchBoxed(
        keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::Tracer),
        stack);
  }
  if (state) {
    tracer::addOutput(node, stack->back().toTensor());
  }
}

TORCH_LIBRARY_FRAGMENT(cann_internal, library) {
  library.def("trace_entry(str list, int length, int index, Tensor entry) -> int", trace_entry);
  library.impl("trace_entry",
               torch::dispatch(c10::DispatchKey::Tracer, torch::CppFunction::makeFallthrough()));
}

}  // namespace cann_ops
