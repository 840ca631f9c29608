// at::parallel_for is compiled into its caller, which then needs OpenMP and, with clang, brings a
// second runtime beside torch's. TensorIterator's loop is compiled into torch, so we borrow that:
// it walks a tensor with one byte for each part, and a byte's place tells the part.
#include "cpu/threads.h"

#include <ATen/EmptyTensor.h>
#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>
#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <fstream>
#include <future>
#include <iterator>
#include <memory>
#include <mutex>
#include <sstream>

namespace cann_ops::cpu {
namespace {

constexpr int64_t kMostParts = 1024;
std::array<char, kMostParts> markers;

at::TensorIterator& iterator_over(int64_t parts) {
  // Never freed, because a thread may end after torch has shut down.
  static auto& made = *new std::array<std::unique_ptr<at::TensorIterator>, kMostParts + 1>;
  static std::array<std::once_flag, kMostParts + 1> once;
  std::call_once(once[parts], [parts] {
    c10::Storage storage(c10::Storage::use_byte_size_t(), parts, {markers.data(), at::kCPU});
    const at::TensorBase bytes = at::detail::make_tensor_base<c10::TensorImpl>(
        std::move(storage), c10::DispatchKey::CPU, caffe2::TypeMeta::Make<uint8_t>());
    bytes.unsafeGetTensorImpl()->set_sizes_contiguous({parts});
    made[parts] = std::make_unique<at::TensorIterator>(
        at::TensorIteratorConfig().add_owned_const_input(bytes).build());
  });
  return *made[parts];
}

// For a fork that came before this library was loaded. Linux marks such a process PF_FORKNOEXEC.
bool was_forked_without_exec() noexcept {
  constexpr size_t kFlagsField = 6;  // counted from the end of the program's name
  constexpr uint64_t kForkNoExec = 0x40;
  std::string status;
  std::getline(std::ifstream("/proc/self/stat"), status, '\0');
  std::istringstream after_name(status.substr(status.rfind(')') + 1));
  const std::vector<std::string> fields{std::istream_iterator<std::string>(after_name), {}};
  return fields.size() > kFlagsField &&
         (std::strtoull(fields[kFlagsField].c_str(), nullptr, 10) & kForkNoExec) != 0;
}

bool forked = was_forked_without_exec();
[[maybe_unused]] const int kWatchesForks = pthread_atfork(nullptr, nullptr, [] { forked = true; });

// at::set_num_threads would reach other threads, and rebuild other pools.
void set_openmp_threads(int count) {
  static auto* const set =
      reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
  if (set != nullptr) {
    set(count);
  }
}

void run_on_new_threads(int64_t parts, c10::function_ref<void(int64_t)> run_part) {
  const auto run_alone = [&](int64_t part) {
    const OneThread no_nested_threads(true);
    run_part(part);
  };
  std::vector<std::future<void>> others;
  for (int64_t part = 1; part < parts; ++part) {
    others.push_back(std::async(std::launch::async | std::launch::deferred, run_alone, part));
  }
  run_alone(0);
  for (std::future<void>& other : others) {
    other.get();
  }
}

}  // namespace

bool is_forked_child() { return forked; }

OneThread::OneThread(bool applies) : threads_before_(applies ? at::get_num_threads() : 1) {
  if (threads_before_ > 1) {
    set_openmp_threads(1);
  }
}

OneThread::~OneThread() {
  if (threads_before_ > 1) {
    set_openmp_threads(threads_before_);
  }
}

int64_t thread_count() { return std::min<int64_t>(at::get_num_threads(), kMostParts); }

void share_out(int64_t count, int64_t grain, c10::function_ref<void(int64_t, int64_t)> work) {
  // Starting a thread takes far longer than waking one.
  const int64_t grains_per_thread = forked ? 16 : 1;
  const int64_t parts =
      std::min(thread_count(), count / std::max<int64_t>(grain, 1) / grains_per_thread);
  if (parts <= 1) {
    work(0, count);
    return;
  }
  const auto edge = [&](int64_t part) {
    return count / parts * part + count % parts * part / parts;
  };
  if (forked) {
    run_on_new_threads(parts, [&](int64_t part) { work(edge(part), edge(part + 1)); });
    return;
  }
  const auto run = [&](char** data, const int64_t* /*strides*/, int64_t length) {
    const int64_t first = data[0] - markers.data();
    work(edge(first), edge(first + length));
  };
  iterator_over(parts).for_each(run, /*grain_size=*/1);
}

}  // namespace cann_ops::cpu
