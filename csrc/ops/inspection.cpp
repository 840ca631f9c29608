// What Python asks the library about itself: routes, for explain, and the instruction set.
#include <torch/library.h>

#include "cpu/parallel.h"
#include "device/routing.h"
#include "device/tensors.h"

namespace cann_ops {
namespace {

// Lists print as JSON arrays, and no text here needs escaping.
std::string to_json(const route::Call& call, const route::Chip& chip) {
  const bool ai_core = route::runs_on_ai_core(call.api, call.label.dtype, chip);
  std::ostringstream json;
  json << R"({"api": ")" << route::name(call.api)                       //
       << R"(", "engine": ")" << (ai_core ? "AI Core" : "AI CPU")       //
       << R"(", "dtype": ")" << route::name(call.label.dtype)           //
       << R"(", "why": ")" << call.reason << "; " << call.label.reason  //
       << R"(", "shape": )" << as_array(call.source.sizes)              //
       << R"(, "strides": )" << as_array(call.source.strides)           //
       << R"(, "result_shape": )" << as_array(call.target.sizes)        //
       << R"(, "axes": )" << as_array(call.axes)                        //
       << R"(, "starts": )" << as_array(call.starts)                    //
       << R"(, "ends": )" << as_array(call.ends)                        //
       << R"(, "steps": )" << as_array(call.steps) << "}";
  return json.str();
}

// `fields` is a window as the *_window ops return it.
std::vector<std::string> read_route(const std::string& op, at::IntArrayRef fields,
                                    at::ScalarType dtype, int64_t offset, at::IntArrayRef strides,
                                    const std::string& soc) {
  TORCH_INTERNAL_ASSERT(strides.size() <= kMaxRank && fields.size() == 4 * strides.size());
  Window<int64_t> window;
  for (size_t i = 0; i < fields.size(); i += 4) {
    window.push_back({fields[i], fields[i + 1], fields[i + 2], fields[i + 3]});
  }
  const route::Chip chip = route::identify_chip(soc);
  const auto route = route::plan_read(window, route_input(dtype, offset, strides), chip);
  std::vector<std::string> calls;
  for (const route::Call& call : checked_route(op, soc, route)) {
    calls.push_back(to_json(call, chip));
  }
  return calls;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(cann_internal, library) {
  library.def(
      "read_route(str op, int[] window, ScalarType dtype, int offset, int[] strides, str soc) -> "
      "str[]",
      read_route);
  library.def("chip_family(str soc) -> str",
              [](const std::string& soc) { return std::string(route::identify_chip(soc).family); });
  library.def("example_soc(str family) -> str",
              [](const std::string& family) { return std::string(route::example_of(family)); });
  library.def("family_names() -> str", [] { return route::family_names(); });
  library.def("max_rank() -> int", [] { return static_cast<int64_t>(kMaxRank); });
  library.def("longest_step() -> int", [] { return kLongestStep; });
  library.def("ascending(int size, int start, int step, int length) -> int[]",
              [](int64_t size, int64_t start, int64_t step, int64_t length) {
                const Range<int64_t> range = ascending({size, start, step, length});
                return std::vector<int64_t>{range.start, end_of(range), range.step};
              });
  library.def("instruction_set() -> str", [] { return std::string(cpu::instruction_set()); });
}

}  // namespace cann_ops
