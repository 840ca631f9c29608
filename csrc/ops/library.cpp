// Defines every op in torch's dispatcher, on every device but the NPU.
#include "device/cpu.h"
#include "device/through_aten.h"
#include "ops/all.h"
#include "ops/autograd.h"
#include "ops/tracer.h"

namespace cann_ops {
namespace {

template <class Op, class Signature = typename Op::Signature>
struct Entry;

template <class Op, class... Lists>
struct Entry<Op, at::Tensor(const at::Tensor&, Lists...)> {
  // An NPU tensor gets here only while the NPU library is not loaded. The Python package then
  // loads it or raises the reason; torch_npu's own fallback would copy to the CPU instead.
  static at::Tensor without_own_implementation(const at::Tensor& self, Lists... lists) {
    check_input(Op::kName, self);
    if (self.is_privateuseone() && c10::get_privateuse1_backend() == "npu") {
      torch::jit::Stack arguments{std::string(Op::kName)};
      c10::Dispatcher::singleton()
          .findSchemaOrThrow("cann_internal::require_npu", "")
          .callBoxed(arguments);
      return handle<Op>().redispatch(c10::DispatchKeySet(c10::DispatchKey::PrivateUse1), self,
                                     lists...);
    }
    return Implementation<Op, OtherDevice>::run(self, lists...);
  }

  // Lets Python use the op's own rules: size, start, step and length for each axis in turn.
  static std::vector<c10::SymInt> window(c10::SymIntArrayRef sizes, Lists... lists) {
    std::vector<c10::SymInt> fields;
    for (const Range<c10::SymInt>& range : Op::window(sizes, lists...)) {
      fields.insert(fields.end(), {range.size, range.start, range.step, range.length});
    }
    return fields;
  }
};

}  // namespace

TORCH_LIBRARY(cann, library) {
  for_each_op([&](auto op) {
    using Op = decltype(op);
    using Key = c10::DispatchKey;
    library.def(Op::kSchema, {at::Tag::pt2_compliant_tag, at::Tag::flexible_layout});
    implement<Op, Cpu>(library, Key::CPU);
    implement<Op, Meta>(library, Key::Meta);
    library.impl(Op::kName,
                 torch::dispatch(Key::Autograd, TORCH_FN(AutogradImplementation<Op>::run)));
    library.impl(
        Op::kName,
        torch::dispatch(Key::Tracer, torch::CppFunction::makeFromBoxedFunction<record_in_trace>()));
    for (const Key key : {Key::CompositeExplicitAutograd, Key::NestedTensorCPU}) {
      library.impl(Op::kName,
                   torch::dispatch(key, TORCH_FN(Entry<Op>::without_own_implementation)));
    }
    // The kernels deal with these themselves: see apply_lazy_signs.
    for (const Key key : {Key::Conjugate, Key::Negative}) {
      library.impl(Op::kName, torch::dispatch(key, torch::CppFunction::makeFallthrough()));
    }
  });
}

TORCH_LIBRARY_FRAGMENT(cann_internal, library) {
  for_each_op([&](auto op) {
    using Op = decltype(op);
    // For example: flip_window(SymInt[] sizes, int[] dims) -> SymInt[]
    const std::string schema = Op::kSchema;
    const std::string lists = schema.substr(schema.find(','), schema.find(')') - schema.find(','));
    library.def(
        c10::str(short_name<Op>(), "_window(SymInt[] sizes", lists, ") -> SymInt[]").c_str(),
        TORCH_FN(Entry<Op>::window));
  });
}

}  // namespace cann_ops
