#include "route/label.h"

namespace cann_ops::route {

Label choose_label(Api api, const Input& input, const Layout& layout, const Chip& chip) {
  if (runs_on_ai_core(api, input.dtype, chip)) {
    return {input.dtype, input.width, "the AI Core kernel takes this dtype"};
  }
  // Widest first, and integers before floats.
  static constexpr Label kCarriers[] = {{DataType::kInt64, 8},
                                        {DataType::kInt32, 4},
                                        {DataType::kInt16, 2},
                                        {DataType::kFloat16, 2},
                                        {DataType::kUInt8, 1}};
  for (const Label& carrier : kCarriers) {
    if (carrier.width == input.width && runs_on_ai_core(api, carrier.dtype, chip)) {
      return {carrier.dtype, carrier.width,
              "described as a dtype of the same width that the AI Core kernel takes"};
    }
  }
  for (const Label& carrier : kCarriers) {
    const bool aligned = (layout.run | layout.alignment) % carrier.width == 0;
    const bool fits = layout.outer_axes + (layout.run > carrier.width ? 1 : 0) <= kMaxRank;
    if (aligned && fits && runs_on_ai_core(api, carrier.dtype, chip)) {
      return {carrier.dtype, carrier.width,
              carrier.width > input.width
                  ? "the untouched innermost bytes are described as wider elements, which the AI "
                    "Core kernel takes"
                  : "each element is described as two halves, which the AI Core kernel takes"};
    }
  }
  if (input.width == 1) {
    return {DataType::kUInt8, 1,
            "only the AI CPU reverses single bytes, or groups of an odd number of bytes"};
  }
  return {DataType::kComplex128, input.width,
          "describing each element as two halves would need a ninth axis"};
}

}  // namespace cann_ops::route
