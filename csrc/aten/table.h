// The aten ops that enable() serves. The same rows drive audit(), `check` and docs/enable.md.
#pragma once

#include "aten/handler.h"

namespace cann_ops::aten {

// A call for `check` to verify and the NPU benchmark to time. `code` is a Python expression of the
// inputs in _cli/cures.py. It troubles an A2 in `dtype`.
struct Example {
  const char* name;
  at::ScalarType dtype;
  const char* code;
};

struct Row {
  const char* name;  // as users give it to enable(exclude=...)
  std::vector<Handler> overloads;
  const char* also_serves;  // in Markdown
  std::vector<Example> examples;
};

const std::vector<Row>& table();

}  // namespace cann_ops::aten
