#include "cann/chip.h"

#include <algorithm>
#include <cctype>

namespace cann_ops::cann {
namespace {

struct Family {
  Chip chip;
  const char* name;
  std::string_view prefix;
  const char* example;
};

constexpr Family kFamilies[] = {
    {Chip::k910, "910", "Ascend910A", "Ascend910A"},
    {Chip::kA2, "A2", "Ascend910B", "Ascend910B1"},
    {Chip::kA3, "A3", "Ascend910_93", "Ascend910_9391"},
    {Chip::k950, "950", "Ascend950", "Ascend950PR"},
    {Chip::k310P, "310P", "Ascend310P", "Ascend310P3"},
    {Chip::k310B, "310B", "Ascend310B", "Ascend310B1"},
};

bool starts_with(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

std::string in_capitals(std::string_view text) {
  std::string result(text);
  std::transform(text.begin(), text.end(), result.begin(),
                 [](unsigned char letter) { return std::toupper(letter); });
  return result;
}

}  // namespace

Chip identify_chip(std::string_view soc) {
  // With no digit after it, Ascend910B is a first-generation 910.
  if (soc == "Ascend910B" || starts_with(in_capitals(soc), "ASCEND910PR")) {
    return Chip::k910;
  }
  for (const Family& family : kFamilies) {
    if (starts_with(soc, family.prefix)) {
      return family.chip;
    }
  }
  return Chip::kUnknown;
}

const char* family_name(Chip chip) {
  for (const Family& family : kFamilies) {
    if (family.chip == chip) {
      return family.name;
    }
  }
  return "unknown";
}

std::string family_names() {
  std::string names;
  for (const Family& family : kFamilies) {
    names.append(names.empty() ? "" : ", ").append(family.name);
  }
  return names;
}

std::string full_name(std::string_view spoken) {
  if (identify_chip(spoken) != Chip::kUnknown) {
    return std::string(spoken);
  }
  std::string model = in_capitals(spoken);
  // These are the names that the A2 and the A3 go by among their users.
  model = model == "910B" ? "A2" : model == "910C" ? "A3" : model;
  for (const Family& family : kFamilies) {
    if (model == family.name) {
      return family.example;
    }
  }
  const std::string soc = "Ascend" + model.substr(starts_with(model, "ASCEND") ? 6 : 0);
  if (identify_chip(soc) != Chip::kUnknown) {
    return soc;
  }
  return starts_with(spoken, "Ascend") ? std::string(spoken) : "";  // perhaps a chip of the future
}

}  // namespace cann_ops::cann
