// What Python asks the library about itself: routes, chips and limits.
#include <torch/library.h>

#include "cpu/parallel.h"
#include "device/routing.h"

namespace cann_ops {
namespace {

// `fields` is a window as the *_window ops return it. Only the tensor's metadata is read.
c10::IValue route_of(const std::string& op, const at::Tensor& self, at::IntArrayRef fields,
                     bool writes, const std::string& soc) {
  TORCH_INTERNAL_ASSERT(static_cast<int64_t>(fields.size()) == 4 * self.dim());
  Window<int64_t> window;
  for (size_t i = 0; i < fields.size(); i += 4) {
    window.push_back({fields[i], fields[i + 1], fields[i + 2], fields[i + 3]});
  }
  check_memory(op.c_str(), self, window, writes);
  const cann::Chip& chip = cann::identify_chip(soc);
  const route::Operand input = operand_of(self, route::kInput);
  const route::Route route =
      writes ? route::plan_write(window, input, {}, chip) : route::plan_read(window, input, chip);
  check_chip_has(route, op, soc);
  return to_record(route, chip);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(cann_internal, library) {
  library.def("route(str op, Tensor self, int[] window, bool writes, str soc) -> Any", route_of);
  library.def("chip_family(str soc) -> str",
              [](const std::string& soc) { return std::string(cann::identify_chip(soc).family); });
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
