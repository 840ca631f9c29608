#include "cann/chip.h"

namespace cann_ops::route {

const char* name(Api api) {
  switch (api) {
    case Api::kSliceV2:
      return "aclnnSliceV2";
    case Api::kFlip:
      return "aclnnFlip";
    case Api::kCopy:
      return "aclnnInplaceCopy";
    case Api::kZero:
      break;
  }
  return "aclnnInplaceZero";
}

const char* name(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat32:
      return "float32";
    case DataType::kFloat16:
      return "float16";
    case DataType::kInt8:
      return "int8";
    case DataType::kInt32:
      return "int32";
    case DataType::kUInt8:
      return "uint8";
    case DataType::kInt16:
      return "int16";
    case DataType::kInt64:
      return "int64";
    case DataType::kBool:
      return "bool";
    case DataType::kComplex128:
      return "complex128";
    case DataType::kBFloat16:
      return "bfloat16";
    case DataType::kOther:
      break;
  }
  return "other";
}

constexpr std::pair<std::string_view, std::string_view> kExamples[] = {
    {"910", "Ascend910A"},  {"A2", "Ascend910B1"},   {"A3", "Ascend910_9391"},
    {"950", "Ascend950PR"}, {"310P", "Ascend310P3"}, {"310B", "Ascend310B1"},
};

std::string_view example_of(std::string_view family) {
  for (const auto& [name, example] : kExamples) {
    if (name == family) {
      return example;
    }
  }
  return {};
}

std::string family_names() {
  std::string names;
  for (const auto& [name, example] : kExamples) {
    names.append(names.empty() ? "" : ", ").append(name);
  }
  return names;
}

Chip identify_chip(std::string_view soc) {
  struct Entry {
    std::string_view prefix;
    Chip chip;
  };
  // The first match counts.
  static constexpr Entry kFamilies[] = {
      // prefix         family  slice  flip  bfloat16  any width
      {"Ascend910_93", {"A3", true, true, true, false}},
      {"Ascend910B", {"A2", true, true, true, false}},
      {"Ascend910A", {"910", true, true, false, false}},
      {"Ascend910Pr", {"910", true, true, false, false}},
      {"Ascend950", {"950", true, true, true, true}},
      {"Ascend310P", {"310P", false, true, false, false}},
      {"Ascend310B", {"310B", false, false, false, false}},
  };
  // With no digit after it, this name belongs to the first-generation 910.
  const std::string_view known_as = soc == "Ascend910B" ? "Ascend910A" : soc;
  for (const Entry& entry : kFamilies) {
    if (known_as.substr(0, entry.prefix.size()) == entry.prefix) {
      return entry.chip;
    }
  }
  return {"unknown", true, true, false, false};
}

bool runs_on_ai_core(Api api, DataType dtype, const Chip& chip) {
  const bool any_width = api != Api::kFlip || chip.flips_any_width;
  switch (dtype) {
    case DataType::kFloat32:
    case DataType::kFloat16:
    case DataType::kInt32:
    case DataType::kInt64:
      return true;
    case DataType::kInt16:
      return api == Api::kFlip || api == Api::kCopy;
    case DataType::kInt8:
    case DataType::kUInt8:
    case DataType::kBool:
      return any_width;
    case DataType::kBFloat16:
      return any_width && chip.has_bfloat16;
    case DataType::kComplex128:
    case DataType::kOther:
      break;
  }
  return false;
}

}  // namespace cann_ops::route
