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

std::string to_json(int64_t value) { return std::to_string(value); }
std::string to_json(const Tensor* tensor);
std::string to_json(const Argument& argument);

template <class T>
std::string to_json(const std::vector<T>* values) {
  std::string json;
  for (const T& value : *values) {
    json += (json.empty() ? "" : ",") + to_json(value);
  }
  return "[" + json + "]";
}

std::string to_json(const Tensor* tensor) {
  return R"({"dtype":)" + to_json(tensor->dtype) + R"(,"sizes":)" + to_json(&tensor->sizes) +
         R"(,"strides":)" + to_json(&tensor->strides) + R"(,"offset":)" + to_json(tensor->offset) +
         R"(,"storage":)" + to_json(product(tensor->storage)) + "}";
}

// Its first eight bytes, as an integer.
std::string to_json(const Scalar* scalar) {
  int64_t bits = 0;
  std::memcpy(&bits, scalar->bytes, sizeof(bits));
  return R"({"scalar":)" + to_json(bits) + "}";
}

std::string to_json(const Argument& argument) {
  return std::visit([](auto value) { return to_json(value); }, argument);
}

// The descriptors among the arguments must all be alive.
template <class Visit>
void for_each_tensor(const Executor& executor, Visit visit) {
  for (const Argument& argument : executor.arguments) {
    std::visit(
        [&](auto value) {
          if constexpr (std::is_pointer_v<decltype(value)>) {
            require_alive(value);
          }
          if constexpr (std::is_same_v<decltype(value), const Tensor*>) {
            visit(*value);
          } else if constexpr (std::is_same_v<decltype(value), const TensorList*>) {
            for (const Tensor* tensor : *value) {
              visit(*tensor);
            }
          }
        },
        argument);
  }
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

bool is_common(int dtype) {
  const bool has_bfloat16 = family() == Family::kA2OrA3 || family() == Family::k950;
  return among(dtype, {kFloat, kHalf, kInt32, kInt64, kInt8, kUInt8, kBool}) ||
         (dtype == kBFloat16 && has_bfloat16);
}

int64_t Tensor::width() const { return width_of(dtype); }

int64_t Tensor::numel() const { return product(sizes); }

char* Tensor::first() const { return reach(data, product(storage) * width()) + offset * width(); }

std::optional<Tensor> broadcast(const Tensor& tensor, const Ints& sizes) {
  if (tensor.sizes.size() > sizes.size()) {
    return std::nullopt;
  }
  Tensor grown = tensor;
  grown.sizes.insert(grown.sizes.begin(), sizes.size() - tensor.sizes.size(), 1);
  grown.strides.insert(grown.strides.begin(), sizes.size() - tensor.sizes.size(), 0);
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (grown.sizes[dim] == 1) {
      grown.sizes[dim] = sizes[dim];
      grown.strides[dim] = 0;
    }
  }
  return grown.sizes == sizes ? std::optional(grown) : std::nullopt;
}

void copy_view(const Tensor& source, const Tensor& target) {
  if (source.numel() <= 0) {
    return;
  }
  const int64_t read_width = source.width();
  const int64_t width = target.width();
  const char* from = source.first();
  char* to = target.first();
  walk(source, target, 0, 0, 0, [&](int64_t read, int64_t written) {
    if (source.dtype == target.dtype) {
      std::memmove(to + written * width, from + read * width, width);
    } else {
      convert(from + read * read_width, source.dtype, to + written * width, target.dtype);
    }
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
  executor.workspace = 512 + injected("workspace");
  const char* fault = nullptr;
  for_each_tensor(executor,
                  [&](const Tensor& tensor) { fault = fault ? fault : fault_in(tensor); });
  if (fault != nullptr) {
    return refuse(executor.api, fault);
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
  for_each_tensor(*executor, [&](const Tensor& tensor) {
    if (tensor.numel() > 0) {
      reach(tensor.data, 1, device);
    }
  });
  log_launch(executor->api, stream, [&] { return to_json(&executor->arguments); });
  const bool empty = executor->written->numel() == 0;
  if (empty && executor->needs_elements) {
    die(executor->api + " has no dependable outcome for an empty result");
  }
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
  Scalar scalar{dtype, {}};
  std::memcpy(scalar.bytes, value, width_of(dtype));
  return create("descriptors", scalar);
}

TensorList* aclCreateTensorList(const Tensor* const* tensors, uint64_t count) {
  return create("descriptors", TensorList(tensors, tensors + count));
}

int aclDestroyTensorList(const TensorList* list) {
  for (const Tensor* tensor : list == nullptr ? TensorList() : *list) {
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
