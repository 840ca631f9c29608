// What the stand-in's operators are made of: descriptors, chips, and the two phases.
#pragma once

#include <optional>
#include <variant>

#include "dtypes.h"
#include "fake.h"

namespace fake {

constexpr int kFormatNd = 2;
constexpr int kFormatNz = 29;

enum class Family : uint8_t { k910, kA2OrA3, k950, k310P, k310B };
Family family();

// Whether the dtype is one of those that every operator takes on this chip.
bool is_common(int dtype);

struct Tensor {
  Ints sizes;
  Ints strides;
  int64_t offset;
  int dtype;
  int format;
  Ints storage;
  char* data;

  int64_t width() const;
  int64_t numel() const;
  // Where the stand-in can reach the element at `offset`.
  char* first() const;
};

using TensorList = std::vector<const Tensor*>;

struct Scalar {
  int dtype;
  char bytes[16];
};

using Argument =
    std::variant<const Tensor*, const Ints*, const Scalar*, const TensorList*, int64_t>;

struct Executor {
  std::string api;
  std::vector<Argument> arguments;  // in C order
  const Tensor* written;
  std::function<void()> kernel;
  bool has_kernel = true;
  bool needs_elements = false;  // an empty result has no dependable outcome
  uint64_t workspace = 0;
};

std::optional<Tensor> broadcast(const Tensor& tensor, const Ints& sizes);

// `source` may have negative strides, and another dtype.
void copy_view(const Tensor& source, const Tensor& target);
void update_elements(const Tensor& target, const std::function<void(char*)>& update);

int refuse(const std::string& api, const std::string& why);

// The end of phase 1: the checks that all operators share. Every call asks for a little workspace,
// so that its handling is tested; the size says nothing about CANN's.
int plan(Executor executor, uint64_t* workspace_size, Executor** planned);

int execute(void* workspace, uint64_t workspace_size, Executor* executor, void* stream);

}  // namespace fake

#define PHASE_TWO(api)                                                                         \
  extern "C" int api(void* workspace, uint64_t size, fake::Executor* executor, void* stream) { \
    return fake::execute(workspace, size, executor, stream);                                   \
  }
