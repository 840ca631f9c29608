// The kernels that CANN picks to read and to write a view. They depend on its strides.
#include <numeric>

#include "cann/plan.h"

namespace cann_ops::cann {
namespace {

// A view's axes that are neither of size 1 nor of stride 0, by falling stride.
struct Layout {
  Shape<int64_t> sizes;
  Shape<int64_t> strides;
  bool has_stride_0 = false;  // on any axis, even one of size 1
  bool is_permuted = false;
  bool is_dense = true;
};

Layout layout_of(const View& view) {
  Layout layout;
  InlineVector<std::pair<int64_t, int64_t>, kMaxRank> axes;
  for (size_t dim = 0; dim < view.sizes.size(); ++dim) {
    if (view.strides[dim] == 0) {
      layout.has_stride_0 = true;
    } else if (view.sizes[dim] != 1) {
      layout.is_permuted |= !axes.empty() && axes.back().first < view.strides[dim];
      const std::pair axis{view.strides[dim], view.sizes[dim]};
      axes.push_back(axis);
      for (size_t at = axes.size() - 1; at > 0 && axes[at - 1] < axes[at]; --at) {
        std::swap(axes[at - 1], axes[at]);
      }
    }
  }
  for (const auto& [stride, size] : axes) {
    layout.sizes.push_back(size);
    layout.strides.push_back(stride);
  }
  layout.is_dense = layout.strides == contiguous_view(layout.sizes).strides;
  return layout;
}

// Whether the view is a slice of its storage, once that is given a shape with these `pitches`.
bool fits_grid(const Layout& layout, const Shape<int64_t>& pitches, const Tensor& tensor) {
  int64_t offset = tensor.view.offset;
  for (size_t dim = 0; dim < pitches.size(); ++dim) {
    const int64_t room = (dim == 0 ? tensor.storage : pitches[dim - 1]) / pitches[dim];
    const int64_t step = layout.strides[dim] / pitches[dim];
    if (layout.strides[dim] % pitches[dim] != 0 ||
        offset / pitches[dim] + (layout.sizes[dim] - 1) * step >= room) {
      return false;
    }
    offset %= pitches[dim];
  }
  return true;
}

// The kernel that picks the elements of a view with gaps. Nothing means the general AsStrided.
const Kernel* slicing_kernel(Layout layout, const Tensor& tensor) {
  if (layout.sizes.size() == 1) {
    layout.sizes.push_back(1);
    layout.strides.push_back(1);
  }
  const Shape<int64_t>& strides = layout.strides;
  const size_t last = strides.size() - 1;
  bool nested = strides[last] == 1;
  int64_t row = 0;
  for (size_t dim = 0; dim < last; ++dim) {
    if (strides[dim] < strides[dim + 1] * (layout.sizes[dim + 1] - 1)) {
      return nullptr;
    }
    nested &= strides[dim] % strides[dim + 1] == 0;
    row = std::gcd(row, strides[dim]);
  }
  if (nested) {
    const bool as_strided_is_faster =
        layout.is_permuted && tensor.view.strides.back() == 1 && tensor.view.sizes.back() % 64 == 0;
    return fits_grid(layout, strides, tensor) && !as_strided_is_faster ? &kernels::kSlice : nullptr;
  }
  if (row == 1 || row < strides[last] * layout.sizes[last]) {
    return nullptr;
  }
  Shape<int64_t> pitches = strides;
  pitches[last] = 1;
  pitches[last - 1] = row;
  for (size_t dim = last - 1; dim-- > 0;) {
    pitches[dim] = strides[dim] / pitches[dim + 1] * pitches[dim + 1];
  }
  return fits_grid(layout, pitches, tensor) ? &kernels::kStridedSlice : nullptr;
}

// CANN sends three views, from models that it was tuned for, straight to AsStrided.
bool is_special_case(const View& view) {
  static const View kViews[] = {
      {0, {4, 288, 2, 2, 240, 240}, {67046400, 230400, 480, 1, 960, 2}},
      {0, {4, 512, 2, 2, 120, 120}, {33177600, 57600, 240, 1, 480, 2}},
      {0, {4, 10, 32, 128}, {122880, 128, 3840, 1}},
  };
  View plain;
  for (size_t dim = 0; dim < view.sizes.size(); ++dim) {
    if (view.sizes[dim] != 1 && view.strides[dim] != 0) {
      plain.sizes.push_back(view.sizes[dim]);
      plain.strides.push_back(view.strides[dim]);
    }
  }
  return std::any_of(std::begin(kViews), std::end(kViews), [&](const View& special) {
    return special.sizes == plain.sizes && special.strides == plain.strides;
  });
}

bool lies_in_storage(const Tensor& tensor) {
  const Reach reach = reach_of(tensor.view);
  return reach.lowest >= 0 && reach.highest < tensor.storage;
}

// ViewCopy can transpose two layouts of rank 3 in the AI Core's own memory.
bool is_small_transposed(const View& view, int64_t width) {
  if (view.sizes.size() != 3 || view.strides[1] != 1) {
    return false;
  }
  constexpr int64_t kCoreMemory = int64_t{192} * 1024;
  // The AI Core writes blocks of 32 bytes. A run fills its last block, or has a gap to spill into.
  const auto ends_safely = [&](int64_t run, int64_t pitch) {
    return run * width % 32 == 0 || (pitch - run) * width >= 32;
  };
  const int64_t rows = view.sizes[1];
  const int64_t columns = view.sizes[2];
  const bool pairs = columns == 2 && view.strides[2] == rows && 4 * rows * width < kCoreMemory &&
                     ends_safely(2 * rows, view.strides[0]);
  const bool one_plane = view.sizes[0] == 1 && view.strides[0] == 1 &&
                         rows * (columns + 1) * width < kCoreMemory &&
                         ends_safely(rows, view.strides[2]);
  return pairs || one_plane;
}

// Before the 950: whether the AI Core's ViewCopy can write this view. Axes of size 1 count.
bool ai_core_can_write(const View& view, Dtype dtype) {
  // CANN's table of widths here leaves out bool, which then counts as eight bytes.
  if (is_small_transposed(view, dtype == Dtype::kBool ? 8 : width_of(dtype))) {
    return true;
  }
  // From the inside out, a gap opens at each axis that does not go on where the last one ended.
  int64_t run = 1;
  int64_t gaps = 0;
  int64_t expected = 1;
  for (size_t dim = view.sizes.size(); dim-- > 0;) {
    if (view.strides[dim] != expected) {
      ++gaps;
      if (view.strides[dim] < run) {
        return false;
      }
    }
    run *= gaps == 0 ? view.sizes[dim] : 1;
    expected = view.strides[dim] * view.sizes[dim];
  }
  return gaps == 1 || (gaps > 1 && gaps <= 3 && run >= 32);
}

}  // namespace

bool is_contiguous(const Tensor& tensor) {
  int64_t expected = 1;
  bool in_order = true;
  for (size_t dim = tensor.rank(); dim-- > 0; expected *= tensor.view.sizes[dim]) {
    in_order &= tensor.view.sizes[dim] == 1 || tensor.view.strides[dim] == expected;
  }
  return in_order || expected == 0;
}

void Plan::read(const Tensor& source) {
  if (is_contiguous(source) ||
      !require(lies_in_storage(source), {Cause::kArguments, "is given too little storage"})) {
    return;
  }
  const Layout layout = layout_of(source.view);
  const Kernel* slicing = layout.is_dense ? nullptr : slicing_kernel(layout, source);
  if (!layout.is_dense && (slicing == nullptr || is_special_case(source.view))) {
    if (kernels::kAsStrided.on_ai_core.has(source.dtype, chip_)) {
      run_on_ai_core(source);
    } else {
      view_copy_on_ai_cpu(source, kLacksDtype);
    }
    return;
  }
  const Tensor distinct = contiguous_tensor(source.dtype, layout.sizes);
  if (slicing != nullptr) {
    run(*slicing, distinct);
  }
  if (layout.is_permuted) {
    run(kernels::kTranspose, distinct);
  }
  if (layout.has_stride_0) {
    Tensor expanded = source;
    expanded.dtype =
        source.dtype == Dtype::kBool ? cast(distinct, Dtype::kInt32).dtype : source.dtype;
    run(kernels::kBroadcastTo, expanded);
    cast(expanded, source.dtype);
  }
}

void Plan::write(const Tensor& target, bool from_workspace) {
  if (is_contiguous(target)) {
    if (from_workspace) {
      // The last kernel writes to the target itself, unless it could spill over the target's end.
      if (chip_.has(Trait::kMaySpill) && target.view.offset + target.count() != target.storage) {
        run_on_ai_core(target);
      }
    } else if (target.bytes() <= chip_.dma_limit) {
      run_on_ai_core(target);
    } else {
      run(kernels::kTensorMove, target);
    }
    return;
  }
  const Layout layout = layout_of(target.view);
  if (layout.is_dense && layout.is_permuted && !layout.has_stride_0) {
    run(kernels::kTranspose, target);
  } else if (!kernels::kViewCopy.on_ai_core.has(target.dtype, chip_)) {
    view_copy_on_ai_cpu(target, kLacksDtype);
  } else if (chip_.has(Trait::kWritesAnyStrides) || ai_core_can_write(target.view, target.dtype)) {
    run_on_ai_core(target);
  } else {
    view_copy_on_ai_cpu(target,
                        {Cause::kStrides, "has no AI Core kernel for the strides of this target"});
  }
}

}  // namespace cann_ops::cann
