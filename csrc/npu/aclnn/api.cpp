#include "npu/aclnn/api.h"

#include <c10/util/Exception.h>
#include <dlfcn.h>

#include <mutex>
#include <set>

// torch_npu's search of CANN's libraries. Sharing it keeps us in the libraries that torch_npu
// uses: libopapi.so must not be mixed with the split ones. Weak, as wheels before 2.10 hide it.
__attribute__((weak)) void* GetOpApiFuncAddr(const char* name);

namespace cann_ops::aclnn {
namespace {

// In torch_npu's order. The last is the only one up to CANN 8.3, and is deprecated from 8.5.
constexpr const char* kOpLibraries[] = {"libopapi_math.so", "libopapi_nn.so", "libopapi.so"};

bool any_op_library_is_loaded() {
  for (const char* library : kOpLibraries) {
    if (dlopen(library, RTLD_LAZY | RTLD_NOLOAD) != nullptr) {
      return true;
    }
  }
  return false;
}

void* find_optional_function(const char* name) {
  if (GetOpApiFuncAddr != nullptr) {
    return GetOpApiFuncAddr(name);
  }
  bool has_split_libraries = false;
  for (const char* library : kOpLibraries) {
    if (has_split_libraries && library == kOpLibraries[2]) {
      break;
    }
    void* const opened = dlopen(library, RTLD_LAZY);
    has_split_libraries |= opened != nullptr;
    if (void* function = opened == nullptr ? nullptr : dlsym(opened, name)) {
      return function;
    }
  }
  return nullptr;
}

}  // namespace

const std::string& kept_for_ever(const std::string& text) {
  static auto& mutex = *new std::mutex;
  static auto& kept = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return *kept.insert(text).first;
}

void* find_runtime_function(const char* name) {
  static void* const runtime = dlopen("libascendcl.so", RTLD_LAZY);
  return dlsym(runtime, name);
}

const char* ask_runtime(const char* name) {
  const auto function = reinterpret_cast<const char* (*)()>(find_runtime_function(name));
  return function == nullptr ? nullptr : function();
}

void* find_function(const char* name) {
  if (void* function = find_optional_function(name)) {
    return function;
  }
  TORCH_CHECK(any_op_library_is_loaded(), "cannot call ", name,
              ": no CANN op library could be loaded (libopapi.so, or libopapi_math.so and "
              "libopapi_nn.so). Install CANN's operator (kernels) package for this chip, and "
              "source CANN's set_env.sh before starting Python.");
  TORCH_CHECK(false, "cannot call ", name,
              ": CANN's op libraries are loaded, but none has this symbol. Upgrade CANN, or "
              "reinstall its operator (kernels) package in the toolkit's version.");
}

const BaseApi& base_api() {
  static const BaseApi api = [] {
    BaseApi found{};
    const auto bind = [](auto& function, void* address) {
      function = reinterpret_cast<std::decay_t<decltype(function)>>(address);
    };
    bind(found.create_tensor, find_function("aclCreateTensor"));
    bind(found.create_int_array, find_function("aclCreateIntArray"));
    bind(found.create_scalar, find_function("aclCreateScalar"));
    bind(found.destroy_scalar, find_function("aclDestroyScalar"));
    bind(found.destroy_tensor, find_function("aclDestroyTensor"));
    bind(found.destroy_int_array, find_function("aclDestroyIntArray"));
    bind(found.destroy_executor, find_optional_function("aclDestroyAclOpExecutor"));
    bind(found.forget_cache_key, find_optional_function("UnInitPTACacheThreadLocal"));
    return found;
  }();
  return api;
}

}  // namespace cann_ops::aclnn
