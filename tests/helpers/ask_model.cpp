// Lets tests put a call, given by its descriptors, to the model of CANN.
#include <sstream>

#include "cann/model.h"

namespace {

using namespace cann_ops;

std::vector<int64_t> read_list(std::istream& text) {
  size_t count = 0;
  text >> count;
  std::vector<int64_t> values(count);
  for (int64_t& value : values) {
    text >> value;
  }
  return values;
}

cann::Tensor read_tensor(std::istream& text) {
  std::string dtype;
  int64_t offset = 0;
  int64_t storage = 0;
  text >> dtype >> offset >> storage;
  const std::vector<int64_t> sizes = read_list(text);
  return cann::tensor_of(cann::dtype_named(dtype), offset, sizes, read_list(text), storage);
}

// A list is too long only for a tensor of too many axes, which is refused whatever the list holds.
template <class T, size_t Capacity>
void read_into(std::istream& text, InlineVector<T, Capacity>& list) {
  std::vector<int64_t> values = read_list(text);
  values.resize(std::min(values.size(), Capacity));
  list.append(values);
}

}  // namespace

// model.py writes the words. Gives the engine, and fills in the counts.
extern "C" const char* ask_model(const char* words, int64_t* counts) {
  std::istringstream text(words);
  std::string soc;
  std::string api;
  cann::Call call;
  size_t others = 0;
  text >> soc >> api >> call.fill >> others;
  const auto known = cann::api_named(api);
  if (!known) {
    return "no such call";
  }
  call.api = *known;
  for (auto* list : {&call.axes, &call.starts, &call.ends, &call.steps}) {
    read_into(text, *list);
  }
  read_into(text, call.numbers);
  call.source = read_tensor(text);
  call.target = read_tensor(text);
  for (; others > 0; --others) {
    call.others.push_back(read_tensor(text));
  }
  const cann::Verdict verdict = cann::judge(call, cann::identify_chip(cann::full_name(soc)));
  counts[0] = verdict.kernels;
  counts[1] = verdict.bytes;
  counts[2] = verdict.ai_cpu_kernels;
  return name(verdict.engine);
}
