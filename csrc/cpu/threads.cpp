// at::parallel_for is compiled into its caller, which then needs OpenMP and, with clang, brings a
// second runtime beside torch's. TensorIterator's loop is compiled into torch, so we borrow that:
// it walks a tensor with one byte for each part, and a byte's place tells the part.
#include "cpu/threads.h"

#include <ATen/EmptyTensor.h>
#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>

#include <array>
#include <memory>
#include <mutex>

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

}  // namespace

int64_t thread_count() { return std::min<int64_t>(at::get_num_threads(), kMostParts); }

void share_out(int64_t count, int64_t grain, c10::function_ref<void(int64_t, int64_t)> work) {
  const int64_t parts = std::min(thread_count(), count / std::max<int64_t>(grain, 1));
  if (parts <= 1) {
    work(0, count);
    return;
  }
  const auto edge = [&](int64_t part) {
    return count / parts * part + count % parts * part / parts;
  };
  const auto run = [&](char** data, const int64_t* /*strides*/, int64_t length) {
    const int64_t first = data[0] - markers.data();
    work(edge(first), edge(first + length));
  };
  iterator_over(parts).for_each(run, /*grain_size=*/1);
}

}  // namespace cann_ops::cpu
