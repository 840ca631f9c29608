// The part of CANN's C interface that we call. It is found at run time, so building needs no CANN.
#pragma once

#include <cstdint>
#include <string>

struct aclTensor;
struct aclIntArray;
struct aclScalar;
struct aclOpExecutor;

namespace cann_ops::aclnn {

// Raises, with the remedy, if CANN's op libraries or this function in them are missing.
void* find_function(const char* name);

// A function of libascendcl.so, or null.
void* find_runtime_function(const char* name);

// Calls a function of libascendcl.so that takes nothing and returns text or null.
const char* ask_runtime(const char* name);

// A copy of `text` that is never freed. torch_npu's task queue may use an operator's name after
// the operator, and even static destructors, have gone.
const std::string& kept_for_ever(const std::string& text);

template <class Signature>
Signature* find(const char* name) {
  return reinterpret_cast<Signature*>(find_function(name));
}

struct BaseApi {
  aclTensor* (*create_tensor)(const int64_t* sizes, uint64_t rank, int dtype,
                              const int64_t* strides, int64_t offset, int format,
                              const int64_t* storage_sizes, uint64_t storage_rank, void* data);
  aclIntArray* (*create_int_array)(const int64_t* values, uint64_t count);
  aclScalar* (*create_scalar)(void* value, int dtype);
  int (*destroy_scalar)(const aclScalar*);
  int (*destroy_tensor)(const aclTensor*);
  int (*destroy_int_array)(const aclIntArray*);
  // CANN's older releases lack these two.
  int (*destroy_executor)(aclOpExecutor*);
  void (*forget_cache_key)();
};

const BaseApi& base_api();

// Phase 2 has this form for every operator. It frees the executor, also when it fails.
using Execute = int(void* workspace, uint64_t size, aclOpExecutor* executor, void* stream);

// An operator's two phases, typed by the arguments of the first. It may live anywhere.
template <class... Arguments>
struct Operator {
  using GetWorkspaceSize = int(Arguments..., uint64_t* workspace_size, aclOpExecutor** executor);

  explicit Operator(const char* api)
      : name(kept_for_ever(api)),
        plan_name(kept_for_ever(name + "GetWorkspaceSize")),
        plan(find<GetWorkspaceSize>(plan_name.c_str())),
        execute(find<Execute>(api)) {}

  const std::string& name;
  const std::string& plan_name;
  GetWorkspaceSize* plan;
  Execute* execute;
};

using SliceV2 =
    Operator<const aclTensor* /*self*/, const aclIntArray* /*starts*/, const aclIntArray* /*ends*/,
             const aclIntArray* /*axes*/, const aclIntArray* /*steps*/, aclTensor* /*out*/>;
using Flip = Operator<const aclTensor* /*self*/, const aclIntArray* /*dims*/, aclTensor* /*out*/>;
using InplaceCopy = Operator<aclTensor* /*target*/, const aclTensor* /*source*/>;
using InplaceZero = Operator<aclTensor* /*target*/>;
using InplaceFillScalar = Operator<aclTensor* /*target*/, const aclScalar* /*value*/>;
using ConstantPadNd = Operator<const aclTensor* /*self*/, const aclIntArray* /*pads*/,
                               const aclScalar* /*value*/, aclTensor* /*out*/>;

}  // namespace cann_ops::aclnn
