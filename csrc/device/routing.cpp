#include "device/routing.h"

#include <ATen/core/jit_type.h>

namespace cann_ops {
namespace {

using cann::Dtype;
constexpr std::pair<c10::ScalarType, Dtype> kPairs[] = {
    {c10::kFloat, Dtype::kFloat32},
    {c10::kHalf, Dtype::kFloat16},
    {c10::kBFloat16, Dtype::kBFloat16},
    {c10::kByte, Dtype::kUInt8},
    {c10::kLong, Dtype::kInt64},
    {c10::kInt, Dtype::kInt32},
    {c10::kBool, Dtype::kBool},
    {c10::kChar, Dtype::kInt8},
    {c10::kShort, Dtype::kInt16},
    {c10::kDouble, Dtype::kFloat64},
    {c10::kUInt16, Dtype::kUInt16},
    {c10::kUInt32, Dtype::kUInt32},
    {c10::kUInt64, Dtype::kUInt64},
    {c10::kComplexHalf, Dtype::kComplex32},
    {c10::kComplexFloat, Dtype::kComplex64},
    {c10::kComplexDouble, Dtype::kComplex128},
    {c10::kFloat8_e5m2, Dtype::kFloat8E5M2},
    {c10::kFloat8_e4m3fn, Dtype::kFloat8E4M3},
    {c10::kFloat8_e8m0fnu, Dtype::kFloat8E8M0},
};

std::string sentence(const cann::Verdict& verdict) {
  return verdict.engine == cann::Engine::kAiCore
             ? ""
             : c10::str(verdict.subject, " ", verdict.reason.text);
}

c10::IValue to_record(const route::Step& step, const cann::Chip& chip) {
  const cann::Call& call = step.call;
  const cann::Verdict verdict = route::only(step, chip).verdict;
  const bool has_source = call.source.dtype != cann::Dtype::kOther;
  const cann::Tensor& described = has_source ? call.source : call.target;
  std::string why = step.why_this_call;
  const std::string why_there = sentence(verdict);
  if (const std::string more = why_there.empty() ? step.why_this_dtype : why_there; !more.empty()) {
    why += (why.empty() ? "" : "; ") + more;
  }
  return record({{"api", name(call.api)},
                 {"engine", name(verdict.engine)},
                 {"dtype", name(described.dtype)},
                 {"why", why},
                 {"kernels", verdict.kernels},
                 {"shape", as_array(described.view.sizes)},
                 {"strides", as_array(described.view.strides)},
                 {"result_shape", as_array(call.target.view.sizes)},
                 {"result_strides", as_array(call.target.view.strides)},
                 {"axes", as_array(call.axes)},
                 {"starts", as_array(call.starts)},
                 {"ends", as_array(call.ends)},
                 {"steps", as_array(call.steps)},
                 {"pads", c10::IntArrayRef(call.numbers.data(), call.numbers.size())}});
}

}  // namespace

cann::Dtype cann_dtype(c10::ScalarType dtype) {
  for (const auto& [in_torch, in_cann] : kPairs) {
    if (in_torch == dtype) {
      return in_cann;
    }
  }
  return Dtype::kOther;
}

c10::ScalarType torch_dtype(cann::Dtype dtype) {
  for (const auto& [in_torch, in_cann] : kPairs) {
    if (in_cann == dtype) {
      return in_torch;
    }
  }
  return c10::ScalarType::Undefined;
}

void check_chip_has(const route::Route& route, std::string_view op, std::string_view soc) {
  if (route.verdict.engine != cann::Engine::kRefused) {
    return;
  }
  for (const route::Step& step : route.steps) {
    TORCH_CHECK_NOT_IMPLEMENTED(cann::identify_chip(soc).has(step.call.api), op,
                                ": reversing an axis needs aclnnFlip, which ", soc,
                                " does not have. Reverse the data on the CPU, before it is moved ",
                                "to the NPU.");
  }
}

c10::IValue record(std::initializer_list<std::pair<const char*, c10::IValue>> fields) {
  c10::impl::GenericDict dict(c10::StringType::get(), c10::AnyType::get());
  for (const auto& [name, value] : fields) {
    dict.insert(name, value);
  }
  return dict;
}

c10::IValue to_record(const route::Route& route, const cann::Chip& chip) {
  c10::impl::GenericList calls(c10::AnyType::get());
  for (const route::Step& step : route.steps) {
    calls.push_back(to_record(step, chip));
  }
  return record({{"engine", name(route.verdict.engine)},
                 {"cause", name(route.verdict.reason.cause)},
                 {"reason", sentence(route.verdict)},
                 {"calls", calls}});
}

}  // namespace cann_ops
