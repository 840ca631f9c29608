// What the stand-in's operators are made of: descriptors, chips, and the two phases.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <map>

#include "fake.h"

namespace fake {

enum Dtype : int {
  kFloat = 0,
  kHalf = 1,
  kInt8 = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 6,
  kUInt16 = 7,
  kUInt32 = 8,
  kInt64 = 9,
  kUInt64 = 10,
  kDouble = 11,
  kBool = 12,
  kComplex64 = 16,
  kComplex128 = 17,
  kBFloat16 = 27,
  kComplex32 = 33,
  kFloat8E5M2 = 35,
  kFloat8E4M3 = 36,
};

constexpr int kFormatNd = 2;
constexpr int kFormatNz = 29;

inline bool among(int dtype, std::initializer_list<int> dtypes) {
  return std::find(dtypes.begin(), dtypes.end(), dtype) != dtypes.end();
}

enum class Family : uint8_t { k910, kA2OrA3, k950, k310P, k310B };
Family family();
bool has_bfloat16();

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
  bool is_contiguous() const;
  // Where the stand-in can reach the element at `offset`.
  char* first() const;
};

using TensorList = std::vector<const Tensor*>;

struct Scalar {
  double value;
};

struct Executor {
  std::string api;
  std::vector<const Tensor*> tensors;  // the one that is written comes last
  std::map<std::string, const Ints*> lists;
  std::function<void()> kernel;
  bool on_ai_cpu = false;
  bool has_kernel = true;
  uint64_t workspace = 0;
};

// `source` may have negative strides.
void copy_view(const Tensor& source, const Tensor& target);
void update_elements(const Tensor& target, const std::function<void(char*)>& update);

int refuse(const std::string& api, const std::string& why);

// The end of phase 1: the checks that all operators share, and the workspace size.
int plan(Executor executor, uint64_t* workspace_size, Executor** planned);

int execute(void* workspace, uint64_t workspace_size, Executor* executor, void* stream);

}  // namespace fake

#define PHASE_TWO(api)                                                                         \
  extern "C" int api(void* workspace, uint64_t size, fake::Executor* executor, void* stream) { \
    return fake::execute(workspace, size, executor, stream);                                   \
  }
