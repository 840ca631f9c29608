// Takes the wrappers straight to the dispatcher. torch.ops first converts each argument to an
// IValue, which for a small tensor takes longer than the op. Only the plainest call is handled
// here; for any other the answer is None, and the wrapper goes through torch.ops.
#include <ATen/PythonTorchFunctionTLS.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/autograd/python_variable.h>

#include "ops/all.h"

namespace cann_ops {
namespace {

// A subclass or a mode must get its __torch_function__ call.
bool is_plain_tensor(PyObject* object) {
  return THPVariable_CheckExact(object) && !at::impl::torch_function_mode_enabled();
}

// None becomes `otherwise`. As in a Python slice, an int beyond int64 is as good as the limit.
std::optional<int64_t> bound(PyObject* object, std::optional<int64_t> otherwise) {
  if (!PyLong_CheckExact(object)) {
    return object == Py_None ? otherwise : std::nullopt;
  }
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0 ? value : overflow > 0 ? INT64_MAX : INT64_MIN;
}

// An axis beyond int64 is left to Python, whose error shows it as it was given.
std::optional<int64_t> axis(PyObject* object) {
  const auto value = bound(object, std::nullopt);
  return value == INT64_MAX || value == INT64_MIN ? std::nullopt : value;
}

// The items of a list or tuple. One int counts as a list of one.
std::optional<c10::ArrayRef<PyObject*>> items_of(PyObject* const& object) {
  if (PyList_CheckExact(object) || PyTuple_Check(object)) {
    return c10::ArrayRef<PyObject*>(PySequence_Fast_ITEMS(object),
                                    PySequence_Fast_GET_SIZE(object));
  }
  return PyLong_CheckExact(object) ? std::optional(c10::ArrayRef<PyObject*>(&object, 1))
                                   : std::nullopt;
}

struct Slices {
  c10::SmallVector<c10::SymInt, kMaxRank> starts, ends, steps;
  c10::SmallVector<int64_t, kMaxRank> axes;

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

template <class Work>
PyObject* without_gil(Work work) {
  HANDLE_TH_ERRORS
  return THPVariable_Wrap([&] {
    const pybind11::gil_scoped_release released;
    return work();
  }());
  END_HANDLE_TH_ERRORS
}

// Takes x and dims.
PyObject* flip(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  const auto items =
      count == 2 && is_plain_tensor(arguments[0]) ? items_of(arguments[1]) : std::nullopt;
  if (!items) {
    Py_RETURN_NONE;
  }
  c10::SmallVector<int64_t, kMaxRank> dims;
  for (PyObject* item : *items) {
    const auto dim = axis(item);
    if (!dim) {
      Py_RETURN_NONE;
    }
    dims.push_back(*dim);
  }
  const at::Tensor& self = THPVariable_Unpack(arguments[0]);
  return without_gil([&] { return handle<Flip>().call(self, dims); });
}

// Takes x, starts, ends, axes and steps. The last two may be None.
template <class Op>
PyObject* slice(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  if (count != 5 || !is_plain_tensor(arguments[0])) {
    Py_RETURN_NONE;
  }
  std::array<c10::ArrayRef<PyObject*>, 4> lists;
  for (size_t i = 0; i < lists.size(); ++i) {
    const auto items = items_of(arguments[i + 1]);
    lists[i] = items.value_or(lists[i]);
    if (items ? items->size() != lists[0].size() : i < 2 || arguments[i + 1] != Py_None) {
      Py_RETURN_NONE;
    }
  }
  const auto& [starts, ends, axes, steps] = lists;
  Slices slices;
  for (size_t i = 0; i < starts.size(); ++i) {
    if (!slices.add(starts[i], ends[i], axes.empty() ? static_cast<int64_t>(i) : axis(axes[i]),
                    steps.empty() ? Py_None : steps[i])) {
      Py_RETURN_NONE;
    }
  }
  const at::Tensor& self = THPVariable_Unpack(arguments[0]);
  return without_gil([&] {
    return handle<Op>().call(self, slices.starts, slices.ends, slices.axes, slices.steps);
  });
}

// Takes x and a basic index, for sliced(x)[index].
PyObject* get_item(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  if (count != 2 || !is_plain_tensor(arguments[0]) || PyList_Check(arguments[1])) {
    Py_RETURN_NONE;
  }
  const at::Tensor& self = THPVariable_Unpack(arguments[0]);
  const auto items = items_of(arguments[1]).value_or(c10::ArrayRef<PyObject*>(arguments + 1, 1));
  const int64_t ellipses = std::count(items.begin(), items.end(), Py_Ellipsis);
  const int64_t named = items.size() - ellipses - std::count(items.begin(), items.end(), Py_None);
  if (ellipses > 1 || named > self.dim() || self.is_nested() ||
      self.unsafeGetTensorImpl()->has_symbolic_sizes_strides()) {
    Py_RETURN_NONE;
  }
  Slices slices;
  // The axes of size 1 to drop and to add afterwards, in order.
  c10::SmallVector<std::pair<int64_t, bool>, kMaxRank> changes;
  int64_t dim = 0;
  int64_t result_dim = 0;
  for (PyObject* item : items) {
    if (item == Py_Ellipsis) {
      dim += self.dim() - named;
      result_dim += self.dim() - named;
    } else if (item == Py_None) {
      changes.emplace_back(result_dim++, true);
    } else if (PySlice_Check(item)) {
      const auto* range = reinterpret_cast<PySliceObject*>(item);
      const bool is_whole =
          range->start == Py_None && range->stop == Py_None && range->step == Py_None;
      if (!is_whole && !slices.add(range->start, range->stop, dim, range->step)) {
        Py_RETURN_NONE;
      }
      ++dim;
      ++result_dim;
    } else if (const auto index = axis(item);
               index && *index >= -self.size(dim) && *index < self.size(dim)) {
      slices.add(*index, *index == -1 ? INT64_MAX : *index + 1, dim++, 1);
      changes.emplace_back(result_dim, false);
    } else {
      Py_RETURN_NONE;
    }
  }
  return without_gil([&] {
    at::Tensor result =
        handle<StridedSlice>().call(self, slices.starts, slices.ends, slices.axes, slices.steps);
    for (const auto& [place, adds] : changes) {
      result = adds ? result.unsqueeze(place) : result.select(place, 0);
    }
    return result;
  });
}

PyMethodDef method(const char* name,
                   PyObject* (*function)(PyObject*, PyObject* const*, Py_ssize_t)) {
  return {name, reinterpret_cast<PyCFunction>(function), METH_FASTCALL, nullptr};
}

}  // namespace
}  // namespace cann_ops

PyMODINIT_FUNC PyInit_cann_ops_shortcut() {
  using namespace cann_ops;
  static PyMethodDef methods[] = {method("flip", flip),
                                  method("slice_v2", slice<SliceV2>),
                                  method("strided_slice", slice<StridedSlice>),
                                  method("get_item", get_item),
                                  {}};
  static PyModuleDef module{PyModuleDef_HEAD_INIT, "cann_ops_shortcut", nullptr, -1, methods};
  return PyModule_Create(&module);
}
