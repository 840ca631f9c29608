#include "device/routing.h"

#include <sstream>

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
  return verdict.engine == cann::Engine::kAiCore ? ""
                                                 : c10::str(verdict.subject, " ", verdict.reason);
}

// Lists print as JSON arrays, and no text here needs escaping.
void print(std::ostream& json, const route::Step& step, cann::Chip chip) {
  const cann::Call& call = step.call;
  const cann::Verdict verdict = route::only(step, chip).verdict;
  const bool has_source = call.source.dtype != cann::Dtype::kOther;
  const cann::Tensor& described = has_source ? call.source : call.target;
  std::string why = step.why_this_call;
  const std::string why_there = sentence(verdict);
  if (const std::string more = why_there.empty() ? step.why_this_dtype : why_there; !more.empty()) {
    why += (why.empty() ? "" : "; ") + more;
  }
  json << R"({"api": ")" << name(call.api)                             //
       << R"(", "engine": ")" << name(verdict.engine)                  //
       << R"(", "dtype": ")" << name(described.dtype)                  //
       << R"(", "why": ")" << why                                      //
       << R"(", "kernels": )" << verdict.kernels                       //
       << R"(, "shape": )" << as_array(described.view.sizes)           //
       << R"(, "strides": )" << as_array(described.view.strides)       //
       << R"(, "result_shape": )" << as_array(call.target.view.sizes)  //
       << R"(, "result_strides": )" << as_array(call.target.view.strides) << R"(, "axes": )"
       << as_array(call.axes)                         //
       << R"(, "starts": )" << as_array(call.starts)  //
       << R"(, "ends": )" << as_array(call.ends)      //
       << R"(, "steps": )" << as_array(call.steps)    //
       << R"(, "pads": )" << c10::IntArrayRef(call.pads.data(), call.pads.size()) << "}";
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
    TORCH_CHECK_NOT_IMPLEMENTED(cann::chip_has(cann::identify_chip(soc), step.call.api), op,
                                ": reversing an axis needs aclnnFlip, which ", soc,
                                " does not have. Reverse the data on the CPU, before it is moved ",
                                "to the NPU.");
  }
}

std::string to_json(const route::Route& route, cann::Chip chip) {
  std::ostringstream json;
  json << R"({"engine": ")" << name(route.verdict.engine) << R"(", "reason": ")"
       << sentence(route.verdict) << R"(", "calls": [)";
  for (const route::Step& step : route.steps) {
    json << (&step == route.steps.data() ? "" : ", ");
    print(json, step, chip);
  }
  json << "]}";
  return json.str();
}

}  // namespace cann_ops
