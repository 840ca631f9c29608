// Reads the plainest forms of the wrappers' arguments. For any other, each function gives nothing.
#pragma once

#include <ATen/PythonTorchFunctionTLS.h>
#include <torch/csrc/MemoryFormat.h>
#include <torch/csrc/autograd/python_variable.h>

#include "window/window.h"

namespace cann_ops::python {

using Dims = c10::SmallVector<int64_t, kMaxRank>;

// A subclass or a mode must get its __torch_function__ call.
inline bool is_plain_tensor(PyObject* object) {
  return THPVariable_CheckExact(object) && !at::impl::torch_function_mode_enabled();
}

// None becomes `otherwise`. As in a Python slice, an int beyond int64 is as good as the limit.
inline std::optional<int64_t> bound(PyObject* object, std::optional<int64_t> otherwise) {
  if (!PyLong_CheckExact(object)) {
    return object == Py_None ? otherwise : std::nullopt;
  }
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0 ? value : overflow > 0 ? INT64_MAX : INT64_MIN;
}

// An axis beyond int64 is left to Python, whose error shows it as it was given.
inline std::optional<int64_t> axis(PyObject* object) {
  const auto value = bound(object, std::nullopt);
  return value == INT64_MAX || value == INT64_MIN ? std::nullopt : value;
}

// The items of a list or tuple. One int counts as a list of one.
inline std::optional<c10::ArrayRef<PyObject*>> items_of(PyObject* const& object) {
  if (PyList_CheckExact(object) || PyTuple_Check(object)) {
    return c10::ArrayRef<PyObject*>(PySequence_Fast_ITEMS(object),
                                    PySequence_Fast_GET_SIZE(object));
  }
  return PyLong_CheckExact(object) ? std::optional(c10::ArrayRef<PyObject*>(&object, 1))
                                   : std::nullopt;
}

struct Slices {
  c10::SmallVector<c10::SymInt, kMaxRank> starts, ends, steps;
  Dims axes;

  void add(int64_t start, int64_t end, int64_t dim, int64_t step) {
    starts.emplace_back(start);
    ends.emplace_back(end);
    axes.push_back(dim);
    steps.emplace_back(step);
  }

  bool add(PyObject* start, PyObject* end, std::optional<int64_t> dim, PyObject* step) {
    const auto by = bound(step, 1);
    const auto first = bound(start, by > 0 ? 0 : -1);
    // No size reaches this, and unlike INT64_MIN, a SymInt holds it without an allocation.
    const auto last = bound(end, by > 0 ? INT64_MAX : c10::SymInt::min_representable_int());
    if (!by || !first || !last || !dim) {
      return false;
    }
    add(*first, *last, *dim, *by);
    return true;
  }
};

// Whether the result is to be channels-last. Any layout but that and contiguous gives nothing.
inline std::optional<bool> is_channels_last(PyObject* object, const at::Tensor& self) {
  if (!THPMemoryFormat_Check(object)) {
    return std::nullopt;
  }
  const at::MemoryFormat format = reinterpret_cast<THPMemoryFormat*>(object)->memory_format;
  const bool keeps =
      format == at::MemoryFormat::Preserve && self.layout() == at::kStrided && !self.is_nested();
  if (format == at::MemoryFormat::Contiguous || (keeps && self.dim() < 4 && self.is_contiguous())) {
    return false;
  }
  const bool asked =
      format == at::MemoryFormat::ChannelsLast ||
      (keeps && !self.is_contiguous() && self.is_contiguous(at::MemoryFormat::ChannelsLast));
  return asked && self.dim() == 4 ? std::optional(true) : std::nullopt;
}

// A basic index: its slices, and the axes of size 1 to add (true) or drop afterwards, in order.
struct Index {
  Slices slices;
  c10::SmallVector<std::pair<int64_t, bool>, kMaxRank> changes;

  at::Tensor reshaped(at::Tensor tensor) const {
    for (const auto& [place, adds] : changes) {
      tensor = adds ? tensor.unsqueeze(place) : tensor.select(place, 0);
    }
    return tensor;
  }
};

inline std::optional<Index> index_of(PyObject* const& object, const at::Tensor& self) {
  const auto items = items_of(object).value_or(c10::ArrayRef<PyObject*>(&object, 1));
  const int64_t ellipses = std::count(items.begin(), items.end(), Py_Ellipsis);
  const int64_t named = items.size() - ellipses - std::count(items.begin(), items.end(), Py_None);
  if (PyList_Check(object) || ellipses > 1 || named > self.dim() || self.is_nested() ||
      self.unsafeGetTensorImpl()->has_symbolic_sizes_strides()) {
    return std::nullopt;
  }
  Index index;
  int64_t dim = 0;
  int64_t result_dim = 0;
  for (PyObject* item : items) {
    if (item == Py_Ellipsis) {
      dim += self.dim() - named;
      result_dim += self.dim() - named;
    } else if (item == Py_None) {
      index.changes.emplace_back(result_dim++, true);
    } else if (PySlice_Check(item)) {
      const auto* range = reinterpret_cast<PySliceObject*>(item);
      const bool is_whole =
          range->start == Py_None && range->stop == Py_None && range->step == Py_None;
      if (!is_whole && !index.slices.add(range->start, range->stop, dim, range->step)) {
        return std::nullopt;
      }
      ++dim;
      ++result_dim;
    } else if (const auto at = axis(item); at && *at >= -self.size(dim) && *at < self.size(dim)) {
      index.slices.add(*at, *at == -1 ? INT64_MAX : *at + 1, dim++, 1);
      index.changes.emplace_back(result_dim, false);
    } else {
      return std::nullopt;
    }
  }
  return index;
}

}  // namespace cann_ops::python
