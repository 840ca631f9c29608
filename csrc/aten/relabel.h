// An op that only moves elements, and for which torch_npu makes one aclnn call, is cured by calling
// it again on its data viewed as another dtype.
#pragma once

#include "aten/hook.h"

namespace cann_ops::aten {

// What an argument is to the op. An element that is wider than its label gains a last axis, and the
// role says what the argument does then.
enum Role : uint8_t {
  kData,     // a tensor, or a list of them, whose elements are moved
  kAxis,     // of the result
  kIndex,    // a tensor that stays as it is
  kAligned,  // a tensor with the data's axes, such as gather's index; it gains a stride of 0
  kIndices,  // the list of x[...]
};

// The arguments after the last role stay as they are.
struct Relabel {
  cann::Api api;
  std::vector<Role> roles;
  const Switch* state;

  MaybeRoute operator()(const cann::Chip& chip, Arguments arguments) const;
  at::Tensor operator()(Work& work, Arguments arguments) const;
};

template <class Op, auto kOnCpu = nullptr>
Handler relabel(cann::Api api, std::vector<Role> roles) {
  const Relabel both{api, std::move(roles), &switch_of<Op>};
  return handler<Op, kOnCpu>(both, {both});
}

}  // namespace cann_ops::aten
