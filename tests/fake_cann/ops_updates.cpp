// The operators that change some elements of a tensor. None of them can add or multiply here.
#include "places.h"

namespace fake {
namespace {

// Copies `self` to the call's output, and then updates that.
int plan_update(bool is_taken, Executor call, const Tensor& self,
                std::function<void(const Tensor&)> update, Planned planned) {
  call.kernel = [self, to = *call.written, update = std::move(update)] {
    copy_view(self, to);
    update(to);
  };
  return plan_if(is_taken, std::move(call), planned);
}

void require_no_reduction(int64_t reduction) {
  if (reduction != 0) {
    die("the stand-in has no arithmetic");
  }
}

using Value = std::variant<Tensor, Scalar>;

// A value of rank 0 serves every place.
void put(const Value& value, const Ints& from, const Tensor& target, const Ints& to) {
  if (const auto* scalar = std::get_if<Scalar>(&value)) {
    convert(scalar->bytes, scalar->dtype, element(target, to), target.dtype);
  } else {
    const auto& tensor = std::get<Tensor>(value);
    move_element(tensor, tensor.sizes.empty() ? Ints() : from, target, to);
  }
}

int scatter(Executor call, const Tensor& self, int64_t dim, const Tensor& index, const Value& value,
            int64_t reduction, Planned planned) {
  const auto update = [=, places = at_least_a_vector(index)](const Tensor& target) {
    require_no_reduction(reduction);
    for_each_place(places.sizes, [&](const Ints& place) {
      Ints to = place;
      to[axis_of(dim, self).value_or(0)] = index_at(places, place);
      put(value, place, at_least_a_vector(target), to);
    });
  };
  return plan_update(is_real(self.dtype) || is_complex(self.dtype), std::move(call), self, update,
                     planned);
}

int index_copy(Executor call, const Tensor& self, int64_t dim, const Tensor& index,
               const Tensor& source, Planned planned) {
  const auto update = [=, values = at_least_a_vector(source)](const Tensor& target) {
    for_each_place(values.sizes, [&](const Ints& place) {
      Ints to = place;
      int64_t& at = to[axis_of(dim, self).value_or(0)];
      at = index_at(at_least_a_vector(index), {at});
      move_element(values, place, at_least_a_vector(target), to);
    });
  };
  return plan_update(is_real(self.dtype) || is_complex(self.dtype) ||
                         (among(self.dtype, {kUInt32, kUInt64}) && on_950()),
                     std::move(call), self, update, planned);
}

template <class Visit>
void for_each_set(const Tensor& mask, const Tensor& target, Visit visit) {
  for_each_place(target.sizes, [&, whole = grown(mask, target.sizes)](const Ints& place) {
    if (*element(whole, place) != 0) {
      visit(place);
    }
  });
}

int masked_fill(Executor call, const Tensor& self, const Tensor& mask, const Value& value,
                Planned planned) {
  const auto update = [=](const Tensor& target) {
    for_each_set(mask, target, [&](const Ints& place) { put(value, {}, target, place); });
  };
  return plan_update(is_common(self.dtype) && self.dtype != kUInt8, std::move(call), self, update,
                     planned);
}

}  // namespace

extern "C" {

int aclnnIndexPutImplGetWorkspaceSize(const Tensor* self, const TensorList* indices,
                                      const Tensor* values, bool accumulate, bool unsafe, PLANNED) {
  const auto update = [=, list = copies_of(*indices), from = *values](const Tensor& target) {
    require_no_reduction(static_cast<int64_t>(accumulate));
    const Indexer found = indexer(target, list);
    for_each_place(found.sizes, [&, whole = grown(from, found.sizes)](const Ints& place) {
      move_element(whole, place, target, found.find(place));
    });
  };
  return plan_update(is_real(self->dtype) || (self->dtype == kBFloat16 && family() != Family::k910),
                     {"aclnnIndexPutImpl",
                      {self, indices, values, int64_t{accumulate}, int64_t{unsafe}},
                      self,
                      {}},
                     *self, update, {workspace, executor});
}

#define SCATTER(name, Value)                                                                      \
  int aclnn##name##GetWorkspaceSize(const Tensor* self, int64_t dim, const Tensor* index,         \
                                    const Value* value, int64_t reduction, const Tensor* out,     \
                                    PLANNED) {                                                    \
    return scatter({"aclnn" #name, {self, dim, index, value, reduction, out}, out, {}}, *self,    \
                   dim, *index, *value, reduction, {workspace, executor});                        \
  }                                                                                               \
  int aclnnInplace##name##GetWorkspaceSize(const Tensor* self, int64_t dim, const Tensor* index,  \
                                           const Value* value, int64_t reduction, PLANNED) {      \
    return scatter({"aclnnInplace" #name, {self, dim, index, value, reduction}, self, {}}, *self, \
                   dim, *index, *value, reduction, {workspace, executor});                        \
  }                                                                                               \
  PHASE_TWO(aclnn##name)                                                                          \
  PHASE_TWO(aclnnInplace##name)

SCATTER(Scatter, Tensor)
SCATTER(ScatterValue, Scalar)

int aclnnIndexCopyGetWorkspaceSize(const Tensor* self, int64_t dim, const Tensor* index,
                                   const Tensor* source, const Tensor* out, PLANNED) {
  return index_copy({"aclnnIndexCopy", {self, dim, index, source, out}, out, {}}, *self, dim,
                    *index, *source, {workspace, executor});
}

int aclnnInplaceIndexCopyGetWorkspaceSize(const Tensor* self, int64_t dim, const Tensor* index,
                                          const Tensor* source, PLANNED) {
  return index_copy({"aclnnInplaceIndexCopy", {self, dim, index, source}, self, {}}, *self, dim,
                    *index, *source, {workspace, executor});
}

int aclnnInplaceMaskedFillScalarGetWorkspaceSize(const Tensor* self, const Tensor* mask,
                                                 const Scalar* value, PLANNED) {
  return masked_fill({"aclnnInplaceMaskedFillScalar", {self, mask, value}, self, {}}, *self, *mask,
                     *value, {workspace, executor});
}

int aclnnInplaceMaskedFillTensorGetWorkspaceSize(const Tensor* self, const Tensor* mask,
                                                 const Tensor* value, PLANNED) {
  return masked_fill({"aclnnInplaceMaskedFillTensor", {self, mask, value}, self, {}}, *self, *mask,
                     *value, {workspace, executor});
}

int aclnnInplaceMaskedScatterGetWorkspaceSize(const Tensor* self, const Tensor* mask,
                                              const Tensor* source, PLANNED) {
  const auto update = [where = *mask, values = *source](const Tensor& target) {
    int64_t next = 0;
    for_each_set(where, target, [&](const Ints& place) {
      move_element(values, place_of(next++, values.sizes), target, place);
    });
  };
  return plan_update(is_real(self->dtype),
                     {"aclnnInplaceMaskedScatter", {self, mask, source}, self, {}}, *self, update,
                     {workspace, executor});
}
}

}  // namespace fake

PHASE_TWO(aclnnIndexPutImpl)
PHASE_TWO(aclnnIndexCopy)
PHASE_TWO(aclnnInplaceIndexCopy)
PHASE_TWO(aclnnInplaceMaskedFillScalar)
PHASE_TWO(aclnnInplaceMaskedFillTensor)
PHASE_TWO(aclnnInplaceMaskedScatter)
