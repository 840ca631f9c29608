// What Python asks the library about itself: routes, the model of CANN, and limits.
#include <torch/library.h>

#include "cpu/parallel.h"
#include "device/routing.h"

namespace cann_ops {
namespace {

// `fields` is a window as the *_window ops return it. Only the tensor's metadata is read.
std::string route_of(const std::string& op, const at::Tensor& self, at::IntArrayRef fields,
                     bool writes, const std::string& soc) {
  TORCH_INTERNAL_ASSERT(static_cast<int64_t>(fields.size()) == 4 * self.dim());
  Window<int64_t> window;
  for (size_t i = 0; i < fields.size(); i += 4) {
    window.push_back({fields[i], fields[i + 1], fields[i + 2], fields[i + 3]});
  }
  check_memory(op.c_str(), self, window, writes);
  const cann::Chip chip = cann::identify_chip(soc);
  const route::Operand input = operand_of(self, route::kInput);
  const route::Route route =
      writes ? route::plan_write(window, input, {}, chip) : route::plan_read(window, input, chip);
  check_chip_has(route, op, soc);
  return to_json(route, chip);
}

// The tensors are the source, the target and the others, each as its offset, its storage, its sizes
// and its strides. The lists are axes, starts, ends, steps and pads. Gives the engine, the number
// of kernels, their bytes, and the reason.
std::tuple<std::string, int64_t, int64_t, std::string, int64_t> judge(
    const std::string& api, const std::vector<std::string>& dtypes,
    const std::vector<std::vector<int64_t>>& tensors,
    const std::vector<std::vector<int64_t>>& lists, bool fill_is_zero, const std::string& soc) {
  cann::Call call;
  const auto known = cann::api_named(api);
  TORCH_CHECK(known.has_value(), "the model of CANN does not know ", api);
  call.api = known.value_or(call.api);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const at::IntArrayRef fields = tensors[i];
    const size_t rank = fields.size() / 2 - 1;
    const View view{fields.at(0), Shape<int64_t>::of(fields.slice(2, rank)),
                    Shape<int64_t>::of(fields.slice(2 + rank))};
    cann::Tensor& tensor = i == 0 ? call.source : i == 1 ? call.target : call.others.emplace_back();
    tensor = {cann::dtype_named(dtypes.at(i)), view, fields.at(1)};
  }
  call.axes.append(lists.at(0));
  call.starts.append(lists.at(1));
  call.ends.append(lists.at(2));
  call.steps.append(lists.at(3));
  call.pads.append(lists.at(4));
  call.fill = fill_is_zero ? 0 : 1;
  const cann::Verdict verdict = cann::judge(call, cann::identify_chip(soc));
  return {name(verdict.engine), verdict.kernels, verdict.bytes,
          c10::str(verdict.subject, " ", verdict.reason), verdict.ai_cpu_kernels};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(cann_internal, library) {
  library.def("route(str op, Tensor self, int[] window, bool writes, str soc) -> str", route_of);
  library.def(
      "judge(str api, str[] dtypes, int[][] tensors, int[][] lists, bool fill_is_zero, str soc) -> "
      "(str, int, int, str, int)",
      judge);
  library.def("chip_family(str soc) -> str", [](const std::string& soc) {
    return std::string(cann::family_name(cann::identify_chip(soc)));
  });
  library.def("full_name(str spoken) -> str",
              [](const std::string& spoken) { return cann::full_name(spoken); });
  library.def("family_names() -> str", [] { return cann::family_names(); });
  library.def("max_rank() -> int", [] { return static_cast<int64_t>(kMaxRank); });
  library.def("longest_step() -> int", [] { return kLongestStep; });
  library.def("ascending(int size, int start, int step, int length) -> int[]",
              [](int64_t size, int64_t start, int64_t step, int64_t length) {
                const Range<int64_t> range = ascending(Range<int64_t>{size, start, step, length});
                return std::vector<int64_t>{range.start, end_of(range), range.step};
              });
  library.def("instruction_set() -> str", [] { return std::string(cpu::instruction_set()); });
}

}  // namespace cann_ops
