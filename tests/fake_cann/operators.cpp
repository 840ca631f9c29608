// Descriptors and executors: the stand-in's libnnopbase.
#include "operators.h"

#include <cstring>
#include <memory>
#include <mutex>
#include <numeric>
#include <regex>
#include <unordered_set>

namespace fake {
namespace {

// Knowing what is alive catches a descriptor that is freed twice, or too early.
struct Live {
  std::mutex mutex;
  std::unordered_set<const void*> objects;
};

Live& live() {
  static auto* const instance = new Live;
  return *instance;
}

template <class T>
T* create(const char* counter, T value) {
  auto* object = new T(std::move(value));
  count(counter);
  const std::lock_guard lock(live().mutex);
  live().objects.insert(object);
  return object;
}

void require_alive(const void* object) {
  const std::lock_guard lock(live().mutex);
  if (live().objects.count(object) == 0) {
    die("a descriptor or executor was used after it was destroyed");
  }
}

template <class T>
int destroy(const char* counter, const T* object) {
  if (object != nullptr) {
    require_alive(object);
    {
      const std::lock_guard lock(live().mutex);
      live().objects.erase(object);
    }
    count(counter, -1);
    delete object;
  }
  return kOk;
}

int64_t product(const Ints& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
}

std::string to_json(const Ints& values) {
  std::string json;
  for (const int64_t value : values) {
    json += (json.empty() ? "" : ",") + std::to_string(value);
  }
  return "[" + json + "]";
}

std::string to_json(const Executor& executor, void* stream) {
  const Tensor& source = *executor.tensors.front();
  std::string json = R"({"api":")" + executor.api + R"(","dtype":)" + std::to_string(source.dtype);
  json += R"(,"shape":)" + to_json(source.sizes) + R"(,"strides":)" + to_json(source.strides);
  json += R"(,"result_shape":)" + to_json(executor.tensors.back()->sizes);
  for (const auto& [name, values] : executor.lists) {
    json += ",\"" + name + "\":" + to_json(*values);
  }
  json += R"(,"engine":)" + std::string(executor.on_ai_cpu ? R"("AI CPU")" : R"("AI Core")");
  json += R"(,"workspace":)" + std::to_string(executor.workspace);
  json += R"(,"device":)" + std::to_string(device_of(stream));
  return json + R"(,"stream":)" + std::to_string(reinterpret_cast<uintptr_t>(stream)) + "}";
}

const char* fault_in(const Tensor& tensor) {
  if (tensor.sizes.size() > 8) {
    return "a tensor has more than 8 dimensions";
  }
  if (reinterpret_cast<uintptr_t>(tensor.data) % 32 != 0) {
    return "a tensor's storage is not aligned to 32 bytes";
  }
  int64_t last = tensor.offset;
  for (size_t dim = 0; dim < tensor.sizes.size(); ++dim) {
    if (tensor.strides[dim] < 0) {
      return "a tensor has a negative stride";
    }
    last += (tensor.sizes[dim] - 1) * tensor.strides[dim];
  }
  const bool outside = tensor.offset < 0 || last >= product(tensor.storage);
  return tensor.numel() > 0 && outside ? "a tensor's view leaves its storage" : nullptr;
}

// Visits the elements of two views of one shape, giving each one's distance from its first.
template <class Visit>
void walk(const Tensor& a, const Tensor& b, size_t dim, int64_t in_a, int64_t in_b,
          const Visit& visit) {
  if (dim == a.sizes.size()) {
    visit(in_a, in_b);
    return;
  }
  for (int64_t i = 0; i < a.sizes[dim]; ++i) {
    walk(a, b, dim + 1, in_a + i * a.strides[dim], in_b + i * b.strides[dim], visit);
  }
}

// Stands for the cache key that a failed torch_npu op leaves on its thread.
thread_local bool stale_cache_key = false;

}  // namespace

Family family() {
  static const Family found = [] {
    const auto is = [](const char* pattern) {
      return std::regex_match(soc_name(), std::regex(pattern));
    };
    if (is("Ascend910(Pro|Premium)?[AB]")) {
      return Family::k910;
    }
    if (is("Ascend310.*")) {
      return is("Ascend310P.*") ? Family::k310P : Family::k310B;
    }
    return is("Ascend950.*") ? Family::k950 : Family::kA2OrA3;
  }();
  return found;
}

bool has_bfloat16() { return family() == Family::kA2OrA3 || family() == Family::k950; }

int64_t Tensor::width() const {
  if (among(dtype, {kHalf, kBFloat16, kInt16, kUInt16})) {
    return 2;
  }
  if (among(dtype, {kFloat, kInt32, kUInt32, kComplex32})) {
    return 4;
  }
  if (among(dtype, {kDouble, kInt64, kUInt64, kComplex64})) {
    return 8;
  }
  return dtype == kComplex128 ? 16 : 1;
}

int64_t Tensor::numel() const { return product(sizes); }

bool Tensor::is_contiguous() const {
  int64_t expected = 1;
  for (size_t dim = sizes.size(); dim-- > 0; expected *= sizes[dim]) {
    if (sizes[dim] > 1 && strides[dim] != expected) {
      return false;
    }
  }
  return true;
}

char* Tensor::first() const { return reach(data, product(storage) * width()) + offset * width(); }

void copy_view(const Tensor& source, const Tensor& target) {
  const int64_t width = source.width();
  const char* from = source.first();
  char* to = target.first();
  walk(source, target, 0, 0, 0, [&](int64_t read, int64_t written) {
    std::memcpy(to + written * width, from + read * width, width);
  });
}

void update_elements(const Tensor& target, const std::function<void(char*)>& update) {
  const int64_t width = target.width();
  char* first = target.first();
  walk(target, target, 0, 0, 0, [&](int64_t at, int64_t /*same*/) { update(first + at * width); });
}

int refuse(const std::string& api, const std::string& why) {
  return fail(kInvalidArgument, "EZ1001: " + api + ": " + why);
}

int plan(Executor executor, uint64_t* workspace_size, Executor** planned) {
  if (const auto status = injected(executor.api + "GetWorkspaceSize")) {
    return fail(static_cast<int>(status), "EZ9999: injected failure in phase 1");
  }
  if (stale_cache_key) {
    return fail(kPlanningFailed, "the plan would be cached under another operator's key");
  }
  executor.workspace = family() == Family::k950 ? 16 << 20 : 512;
  executor.workspace += (executor.on_ai_cpu ? 4096 : 0) + injected("workspace");
  for (const Tensor* tensor : executor.tensors) {
    require_alive(tensor);
    if (const char* fault = fault_in(*tensor)) {
      return refuse(executor.api, fault);
    }
    if (!tensor->is_contiguous()) {
      executor.workspace += tensor->numel() * tensor->width();
    }
  }
  *workspace_size = executor.workspace;
  *planned = create("executors", std::move(executor));
  return kOk;
}

int execute(void* workspace, uint64_t workspace_size, Executor* executor, void* stream) {
  wait_while_held();
  require_alive(executor);
  const auto free = [](const Executor* used) { destroy("executors", used); };
  const std::unique_ptr<Executor, decltype(free)> owner(executor, free);
  if (const auto status = injected(executor->api)) {
    return fail(static_cast<int>(status), "EZ9999: injected failure in phase 2");
  }
  if (!executor->has_kernel) {
    return fail(kKernelNotFound, "EZ9999: " + soc_name() + " has no kernel for " + executor->api);
  }
  const int device = device_of(stream);
  if (device != current_device() || workspace_size < executor->workspace) {
    die(executor->api + " was given another device's stream, or too little workspace");
  }
  for (const Tensor* tensor : executor->tensors) {
    require_alive(tensor);
    if (tensor->numel() > 0) {
      reach(tensor->data, 1, device);
    }
  }
  for (const auto& [name, values] : executor->lists) {
    require_alive(values);
  }
  log_launch([&] { return to_json(*executor, stream); });
  const bool empty = executor->tensors.back()->numel() == 0;
  if (counter("kernels_skipped") != 0) {
    return kOk;
  }
  submit(stream, [=, kernel = std::move(executor->kernel)] {
    // Before and after, so that a workspace that overlaps an input or the output spoils it.
    const auto scribble = [&] {
      std::memset(reach(workspace, workspace_size, device), 0x5A,
                  std::min<uint64_t>(workspace_size, 1 << 20));
    };
    scribble();
    if (!empty) {
      kernel();
    }
    scribble();
  });
  return kOk;
}

extern "C" {

Tensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, int dtype, const int64_t* strides,
                        int64_t offset, int format, const int64_t* storage, uint64_t storage_rank,
                        char* data) {
  if (injected("aclCreateTensor") != 0) {
    fail(0, "EZ9999: injected null descriptor");
    return nullptr;
  }
  return create("descriptors",
                Tensor{Ints(sizes, sizes + rank), Ints(strides, strides + rank), offset, dtype,
                       format, Ints(storage, storage + storage_rank), data});
}

Ints* aclCreateIntArray(const int64_t* values, uint64_t count) {
  if (injected("aclCreateIntArray") != 0) {
    fail(0, "EZ9999: injected null descriptor");
    return nullptr;
  }
  return create("descriptors", Ints(values, values + count));
}

Scalar* aclCreateScalar(const void* value, int dtype) {
  if (!among(dtype, {kDouble, kInt64})) {
    die("only double and int64 scalars are implemented");
  }
  return create(
      "descriptors",
      Scalar{dtype == kDouble ? *static_cast<const double*>(value)
                              : static_cast<double>(*static_cast<const int64_t*>(value))});
}

TensorList* aclCreateTensorList(const Tensor* const* tensors, uint64_t count) {
  if (injected("aclCreateTensorList") != 0) {
    fail(0, "EZ9999: injected null descriptor");
    return nullptr;
  }
  return create("descriptors", TensorList(tensors, tensors + count));
}

int aclDestroyTensorList(const TensorList* list) {
  for (const Tensor* tensor : *list) {
    destroy("descriptors", tensor);
  }
  return destroy("descriptors", list);
}

int aclDestroyTensor(const Tensor* tensor) { return destroy("descriptors", tensor); }
int aclDestroyIntArray(const Ints* values) { return destroy("descriptors", values); }
int aclDestroyScalar(const Scalar* scalar) { return destroy("descriptors", scalar); }
int aclDestroyAclOpExecutor(Executor* executor) { return destroy("executors", executor); }

void fake_leave_cache_key() { stale_cache_key = true; }
void UnInitPTACacheThreadLocal() { stale_cache_key = false; }
}

}  // namespace fake
