// What the backend "hccl" cannot do from Python.
#include <ATen/ops/from_blob.h>
#include <torch/library.h>

#include <thread>
#include <torch/csrc/distributed/c10d/Types.hpp>
#include <torch/csrc/distributed/c10d/Work.hpp>

namespace cann_ops::pretend {
namespace {

// The same memory, which it keeps alive. gloo takes only the host's.
at::Tensor on_the_host(const at::Tensor& x) {
  const auto keep = [storage = x.storage()](void* /*data*/) {};
  at::Tensor shown = at::from_blob(x.mutable_data_ptr(), x.sizes(), x.strides(), keep,
                                   at::device(at::kCPU).dtype(x.dtype()));
  shown._set_conj(x.is_conj());
  return shown;
}

// The factor is that of a PREMUL_SUM, and otherwise 1.
std::tuple<int64_t, double> kind_and_factor(const c10::IValue& value) {
  const auto reduction = value.toCustomClass<c10d::ReduceOp>();
  const auto* given =
      dynamic_cast<const c10d::NCCLPreMulSumSupplement*>(reduction->supplement_.get());
  if (given == nullptr) {
    return {reduction->op_, 1};
  }
  const at::Tensor& factor = given->tensor_factor;
  return {reduction->op_, factor.defined() ? factor.item<double>() : given->double_factor};
}

// As HCCL's work, it ends whether or not it is kept or waited for, and has a future.
struct LastingWork final : c10d::Work {
  using Future = c10::ivalue::Future;
  c10::intrusive_ptr<Future> future;

  explicit LastingWork(c10::intrusive_ptr<Future> given) : future(std::move(given)) {}
  c10::intrusive_ptr<Future> getFuture() override { return future; }
  std::vector<at::Tensor> result() override { return future->value().toTensorVector(); }
  using Work::finish;
};

// gloo's send or recv has no future, and is cancelled when it is dropped.
c10::intrusive_ptr<LastingWork::Future> awaited(c10::intrusive_ptr<c10d::Work> work) {
  auto future = c10::make_intrusive<LastingWork::Future>(c10::ListType::ofTensors());
  std::thread([future, work = std::move(work)]() mutable {
    try {
      std::exchange(work, {})->wait();  // its tensors must go before Python can end
      future->markCompleted(c10::List<at::Tensor>());
    } catch (const std::exception&) {
      future->setError(std::current_exception());
    }
  }).detach();
  return future;
}

c10::intrusive_ptr<c10d::Work> lasting(const c10::intrusive_ptr<c10d::Work>& given,
                                       bool has_future) {
  const auto work =
      c10::make_intrusive<LastingWork>(has_future ? given->getFuture() : awaited(given));
  work->future->addCallback(
      [work](LastingWork::Future& done) { work->finish(done.exception_ptr()); });
  return work;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(cann_pretend, library) {
  library.def("on_the_host(Tensor x) -> Tensor", on_the_host);
  library.def("kind_and_factor(Any reduction) -> (int, float)", kind_and_factor);
  library.def("lasting", lasting);
}

}  // namespace cann_ops::pretend
