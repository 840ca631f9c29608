// Where torch's own CPU kernels become as quick as ours. They were measured with
// `./run bench --sweep`, and tests/enable/test_thresholds.py has a call on each side of each.
#pragma once

#include <ATen/core/TensorBase.h>

#include "aten/switch.h"
#include "cpu/pages.h"

namespace cann_ops::aten {

// clang-format off
constexpr int64_t kSmallBytes = 2048;         // of each tensor, up to which setting up dominates
constexpr int64_t kLongRun = 512;             // bytes side by side, in a large tensor
constexpr int64_t kVeryLongRun = 8192;        // the same, at any size
constexpr int64_t kLongBoolRun = 16;          // bool costs us a second pass

constexpr int64_t kLargeCopy = 131072;        // bytes; we finish less before torch has set up
constexpr int64_t kFewElements = 4096;        // of a cast, or of a copy of 8-byte elements
constexpr int64_t kLongCastRun = 16;          // elements, which torch converts in vectors
constexpr int64_t kManyRepeats = 8;           // of an 8-byte element, with which torch fills a vector

constexpr int64_t kLargeFlip = 32768;         // bytes
constexpr int64_t kLongMirroredRow = 1024;    // bytes, of wide elements or of pixels
constexpr int64_t kLongByteRow = 128;         // of uint8, in whole vectors
constexpr int64_t kLongRaggedByteRow = 4096;  // of uint8, with a tail

constexpr int64_t kLongPiece = 64;            // bytes that a piece of a cat adds to each row
constexpr int64_t kManyPieces = 16;           // among which our writes lie far apart
constexpr int64_t kLongAmongMany = 32;        // and so kLongPiece is this
constexpr int64_t kSliver = 64;               // a piece so many times below the mean does not count

constexpr int64_t kFewIndices = 32;           // that do not repay index_select's contiguous copy
constexpr int64_t kFewChannels = 8;           // of bytes, which do not repay pixel_shuffle's vectors
// clang-format on

inline bool is_small(int64_t bytes, int64_t tensors = 1) {
  return bytes == 0 || (bytes <= kSmallBytes * tensors && !is_forced());
}

// Whether we take a call even if it suits torch. With huge pages we are quicker at any runs, unless
// bool's second pass comes on top.
inline bool is_ours_anyway(int64_t bytes, at::ScalarType dtype) {
  return is_forced() || (cpu::gets_huge_pages(bytes) && dtype != at::kBool);
}

inline int64_t long_run_of(const at::TensorBase& tensor) {
  return tensor.scalar_type() == at::kBool ? kLongBoolRun : kLongRun;
}

inline int64_t bytes_of(const at::TensorBase& tensor) {
  return tensor.numel() * tensor.element_size();
}

}  // namespace cann_ops::aten
