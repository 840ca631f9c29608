// Takes the wrappers straight to the dispatcher. torch.ops first converts each argument to an
// IValue, which for a small tensor takes longer than the op. Only the plainest call is handled
// here; for any other the answer is None, and the wrapper goes through torch.ops.
#include <ATen/PythonTorchFunctionTLS.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/autograd/python_variable.h>

#include "ops/all.h"

namespace cann_ops {
namespace {

// Takes a list or tuple of Python ints that fit in int64.
template <class Values>
bool unpack(PyObject* sequence, Values& values) {
  if (!PyList_CheckExact(sequence) && !PyTuple_Check(sequence)) {
    return false;
  }
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence); ++i) {
    PyObject* item = PySequence_Fast_GET_ITEM(sequence, i);
    if (!PyLong_CheckExact(item)) {
      return false;
    }
    int overflow = 0;
    values.emplace_back(static_cast<int64_t>(PyLong_AsLongLongAndOverflow(item, &overflow)));
    if (overflow != 0) {
      return false;
    }
  }
  return true;
}

template <class Op, class Signature = typename Op::Signature>
struct Shortcut;

template <class Op, class... Lists>
struct Shortcut<Op, at::Tensor(const at::Tensor&, Lists...)> {
  static PyObject* call(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
    HANDLE_TH_ERRORS
    // A subclass or a mode must get its __torch_function__ call.
    if (count != 1 + sizeof...(Lists) || !THPVariable_CheckExact(arguments[0]) ||
        at::impl::torch_function_mode_enabled()) {
      Py_RETURN_NONE;
    }
    std::tuple<c10::SmallVector<typename Lists::value_type, kMaxRank>...> lists;
    PyObject* const* next = arguments + 1;
    if (!std::apply([&](auto&... list) { return (unpack(*next++, list) && ...); }, lists)) {
      Py_RETURN_NONE;
    }
    const at::Tensor& self = THPVariable_Unpack(arguments[0]);
    const auto dispatch = [&](const auto&... list) {
      const pybind11::gil_scoped_release without_gil;
      return handle<Op>().call(self, list...);
    };
    return THPVariable_Wrap(std::apply(dispatch, lists));
    END_HANDLE_TH_ERRORS
  }
};

}  // namespace
}  // namespace cann_ops

PyMODINIT_FUNC PyInit_cann_ops_shortcut() {
  static std::vector<PyMethodDef> methods;
  cann_ops::for_each_op([](auto op) {
    using Op = decltype(op);
    methods.push_back({cann_ops::short_name<Op>(),
                       reinterpret_cast<PyCFunction>(cann_ops::Shortcut<Op>::call), METH_FASTCALL,
                       nullptr});
  });
  methods.push_back({});
  static PyModuleDef module{PyModuleDef_HEAD_INIT, "cann_ops_shortcut", nullptr, -1,
                            methods.data()};
  return PyModule_Create(&module);
}
