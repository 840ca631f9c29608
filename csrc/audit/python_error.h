// torch leaves a Python exception pending while its C++ frames unwind, and no Python code may run
// until that is set aside. The core library has no Python headers, so it looks the functions up.
#pragma once

#include <dlfcn.h>

namespace cann_ops::audit {

class PythonErrorSetAside {
 public:
  PythonErrorSetAside() { with_the_gil("PyErr_Fetch", &type_, &value_, &traceback_); }
  ~PythonErrorSetAside() { with_the_gil("PyErr_Restore", type_, value_, traceback_); }
  PythonErrorSetAside(const PythonErrorSetAside&) = delete;
  PythonErrorSetAside& operator=(const PythonErrorSetAside&) = delete;

 private:
  template <class Result, class... Arguments>
  static Result call(const char* name, Arguments... arguments) {
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
  }

  template <class... Arguments>
  static void with_the_gil(const char* name, Arguments... arguments) {
    const int state = call<int>("PyGILState_Ensure");
    call<void>(name, arguments...);
    call<void>("PyGILState_Release", state);
  }

  void* type_ = nullptr;
  void* value_ = nullptr;
  void* traceback_ = nullptr;
};

}  // namespace cann_ops::audit
