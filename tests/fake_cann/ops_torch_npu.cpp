// Operators that torch_npu calls on our behalf or a test's: fill, signs and format casts.
#include <cstring>

#include "operators.h"

namespace fake {
namespace {

constexpr int64_t kFractal = 16;

int64_t fractals(int64_t size) { return (size + kFractal - 1) / kFractal; }

// FRACTAL_NZ stores a matrix as columns of 16 x 16 tiles.
void retile(const Tensor& source, const Tensor& target) {
  const int64_t rows = source.sizes[0];
  const int64_t columns = source.sizes[1];
  const char* from = source.first();
  char* to = target.first();
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      const auto place = [&](const Tensor& tensor) {
        const int64_t tiled =
            (column / kFractal * fractals(rows) * kFractal + row) * kFractal + column % kFractal;
        return (tensor.format == kFormatNz ? tiled : row * columns + column) * tensor.width();
      };
      std::memcpy(to + place(target), from + place(source), source.width());
    }
  }
}

}  // namespace

extern "C" {

int aclnnInplaceFillTensorGetWorkspaceSize(const Tensor* target, const Tensor* value,
                                           uint64_t* workspace, Executor** executor) {
  const auto fill = [from = broadcast(*value, target->sizes).value_or(*value), to = *target] {
    copy_view(from, to);
  };
  return plan({"aclnnInplaceFillTensor", {target, value}, target, fill}, workspace, executor);
}

int aclnnNegGetWorkspaceSize(const Tensor* source, const Tensor* target, uint64_t* workspace,
                             Executor** executor) {
  if (!among(source->dtype, {kHalf, kBFloat16, kFloat, kDouble})) {
    die("only real floats can be negated");
  }
  const auto negate = [from = *source, to = *target] {
    copy_view(from, to);
    update_elements(to, [&](char* element) { element[to.width() - 1] ^= '\x80'; });
  };
  return plan({"aclnnNeg", {source, target}, target, negate}, workspace, executor);
}

int aclnnComplexGetWorkspaceSize(const Tensor* real, const Tensor* imaginary, const Tensor* target,
                                 uint64_t* workspace, Executor** executor) {
  Tensor half = *target;
  half.dtype = real->dtype;
  half.offset *= 2;
  half.storage[0] *= 2;
  for (int64_t& stride : half.strides) {
    stride *= 2;
  }
  const auto join = [first = *real, second = *imaginary, half]() mutable {
    copy_view(first, half);
    ++half.offset;
    copy_view(second, half);
  };
  return plan({"aclnnComplex", {real, imaginary, target}, target, join}, workspace, executor);
}

int aclnnNpuFormatCastCalculateSizeAndFormat(const Tensor* source, int format, int /*dtype*/,
                                             int64_t** shape, uint64_t* rank, int* actual_format) {
  if (source->sizes.size() != 2 || !among(format, {kFormatNd, kFormatNz})) {
    die("only matrices can be cast, between ND and FRACTAL_NZ");
  }
  const Ints tiled{fractals(source->sizes[1]), fractals(source->sizes[0]), kFractal, kFractal};
  const Ints& storage = format == kFormatNz ? tiled : source->sizes;
  *shape = new int64_t[storage.size()];
  std::copy(storage.begin(), storage.end(), *shape);
  *rank = storage.size();
  *actual_format = format;
  return kOk;
}

int aclnnNpuFormatCastGetWorkspaceSize(const Tensor* source, const Tensor* target,
                                       uint64_t* workspace, Executor** executor) {
  const auto cast = [from = *source, to = *target] { retile(from, to); };
  return plan({"aclnnNpuFormatCast", {source, target}, target, cast}, workspace, executor);
}
}

}  // namespace fake

PHASE_TWO(aclnnInplaceFillTensor)
PHASE_TWO(aclnnNeg)
PHASE_TWO(aclnnComplex)
PHASE_TWO(aclnnNpuFormatCast)
