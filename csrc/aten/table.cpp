#include "aten/table.h"

#include <ATen/ops/cat_ops.h>
#include <ATen/ops/gather_ops.h>
#include <ATen/ops/index_ops.h>
#include <ATen/ops/index_select_ops.h>
#include <ATen/ops/roll_ops.h>

#include "aten/relabel.h"
#include "aten/routed.h"

namespace cann_ops::aten {
namespace {

namespace ops = at::_ops;
using at::kBFloat16, at::kByte, at::kComplexDouble, at::kComplexFloat, at::kDouble, at::kFloat,
    at::kLong, at::kShort;
using cann::Api;

std::vector<Row> rows() {
  // clang-format off
  return {
    {"flip", {flip_handler()}, "`fliplr`, `flipud`, `rot90`",
     {{"flip", kBFloat16, "x.flip(1)"}, {"flip of bytes", kByte, "x.flip(-1)"}}},

    {"slice_backward", {slice_backward_handler()}, "The gradient of any slice",
     {{"slice gradient", kFloat, "torch.ops.aten.slice_backward(x, [len(x), 6, 79], 2, 0, 79, 2)"}}},

    {"copy_", {copy_handler()}, "Assignment, `contiguous`, `clone`, `reshape`",
     {{"contiguous", kComplexFloat, "x.transpose(1, 2).contiguous()"},
      {"assignment", kFloat, "x[1::2, 1:5:3, 4:20].copy_(x[::2, :2, :16])"}}},

    {"fill_", fill_handlers(), "Assignment of a number, `full`",
     {{"fill", kComplexDouble, "x.fill_(value)"},
      {"assignment of a scalar", kShort, "x[:, :, 3].fill_(value)"}}},

    {"zero_", {zero_handler()}, "`zeros`, `zeros_like`",
     {{"zeros", kDouble, "x[:, 2].zero_()"}}},

    {"constant_pad_nd", {pad_handler()}, "`pad` with a constant",
     {{"pad", kLong, "torch.constant_pad_nd(x, (1, 2))"},
      {"pad with a fill", kLong, "torch.constant_pad_nd(x, (0, 3), value)"}}},

    {"index", {relabel<ops::index_Tensor>(Api::kIndex, {kData, kIndices})}, "`x[index]`",
     {{"index", kComplexFloat, "x[:, index]"}}},

    {"gather", {relabel<ops::gather>(Api::kGather, {kData, kAxis, kAligned})}, "`take_along_dim`",
     {{"gather", kComplexDouble, "x.gather(1, index[:, None].expand(len(x), -1, 40))"}}},

    {"index_select", {relabel<ops::index_select>(Api::kIndexSelect, {kData, kAxis, kIndex})}, "",
     {{"index_select", kDouble, "x.index_select(1, index)"}}},

    {"cat", {relabel<ops::cat, cat_on_cpu>(Api::kCat, {kData, kAxis})},
     "`hstack` and its kin; on the CPU, `stack`",
     {{"cat", kComplexDouble, "torch.cat([x, x[:, :2]], 1)"}}},

    {"roll", {handler<ops::roll, roll_on_cpu>()}, "",
     {{"roll", kFloat, "x.roll((1, 2), (1, 2))"}}},
  };
  // clang-format on
}

}  // namespace

const std::vector<Row>& table() {
  // Never destroyed, since other threads may still dispatch at exit.
  static const auto& all = *[] {
    auto* const made = new std::vector<Row>(rows());
    for (const Row& row : *made) {
      for (const Handler& overload : row.overloads) {
        overload.state->handler = &overload;
      }
    }
    return made;
  }();
  return all;
}

}  // namespace cann_ops::aten
