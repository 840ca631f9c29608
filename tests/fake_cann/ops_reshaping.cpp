// The operators that rearrange whole tensors.
#include "places.h"

namespace fake {
namespace {

auto picking(const Tensor& source, const Tensor& target, std::function<Ints(Ints)> find) {
  return [source, target, find = std::move(find)] { pick(source, target, find); };
}

int64_t number_of(const Ints& place, const Ints& sizes) {
  int64_t number = 0;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    number = number * sizes[dim] + place[dim];
  }
  return number;
}

// `counts` holds the repeats if `count` does not. With no axis, the input counts as flat.
int repeat_interleave(Executor call, const Tensor& self, std::optional<Tensor> counts,
                      int64_t count, std::optional<int64_t> dim, Planned planned) {
  call.kernel = picking(self, *call.written, [=](Ints place) {
    const size_t axis = dim ? axis_of(*dim, self).value_or(0) : 0;
    const auto repeats = [&](int64_t at) {
      return counts ? index_at(at_least_a_vector(*counts), {at % counts->numel()}) : count;
    };
    int64_t found = 0;
    for (int64_t rest = place[axis]; rest >= repeats(found); ++found) {
      rest -= repeats(found);
    }
    place[axis] = found;
    return dim ? place : place_of(found, self.sizes);
  });
  return plan_if(
      is_common(self.dtype) || self.dtype == kInt16 || (is_wide_unsigned(self.dtype) && on_950()),
      std::move(call), planned);
}

int triangle(Executor call, const Tensor& self, int64_t diagonal, bool is_lower, Planned planned) {
  call.kernel = [=, to = *call.written] {
    for_each_place(to.sizes, [&](const Ints& place) {
      const int64_t above = place.back() - place[place.size() - 2];
      move_element(self, place, to, place);
      if (is_lower ? above > diagonal : above < diagonal) {
        std::memset(element(to, place), 0, to.width());
      }
    });
  };
  return plan_if(is_real(self.dtype) || is_wide_unsigned(self.dtype) ||
                     (among(self.dtype, {kComplex32, kComplex64}) && on_950()),
                 std::move(call), planned);
}

int edge_pad(const std::string& api, const Tensor* self, const Ints* pads, const Tensor* out,
             Planned planned) {
  const bool reflects = api.find("Reflection") != std::string::npos;
  const auto find = [reflects, sizes = self->sizes, widths = *pads](Ints place) {
    for (size_t i = 0; i < widths.size(); i += 2) {
      const int64_t last = sizes[sizes.size() - 1 - i / 2] - 1;
      int64_t& at = place[sizes.size() - 1 - i / 2];
      at -= widths[i];
      at = reflects ? last - std::abs(last - std::abs(at)) : std::clamp<int64_t>(at, 0, last);
    }
    return place;
  };
  const int dtype = self->dtype;
  const bool before_950 =
      reflects ? is_real(dtype) || (is_complex(dtype) && is_common(kBFloat16))
               : (is_real(dtype) && dtype != kBool) || is_complex(dtype) || dtype == kBFloat16;
  return plan_if(before_950 || (on_950() && dtype != kComplex32),
                 {api, {self, pads, out}, out, picking(*self, *out, find)}, planned);
}

}  // namespace

#define EDGE_PAD(api)                                                                           \
  int api##GetWorkspaceSize(const Tensor* self, const Ints* pads, const Tensor* out, PLANNED) { \
    return edge_pad(#api, self, pads, out, {workspace, executor});                              \
  }                                                                                             \
  PHASE_TWO(api)
#define TRIANGLE(name, is_lower)                                                                   \
  int aclnn##name##GetWorkspaceSize(const Tensor* self, int64_t diagonal, const Tensor* out,       \
                                    PLANNED) {                                                     \
    return triangle({"aclnn" #name, {self, diagonal, out}, out, {}}, *self, diagonal, is_lower,    \
                    {workspace, executor});                                                        \
  }                                                                                                \
  int aclnnInplace##name##GetWorkspaceSize(const Tensor* self, int64_t diagonal, PLANNED) {        \
    return triangle({"aclnnInplace" #name, {self, diagonal}, self, {}}, *self, diagonal, is_lower, \
                    {workspace, executor});                                                        \
  }                                                                                                \
  PHASE_TWO(aclnn##name)                                                                           \
  PHASE_TWO(aclnnInplace##name)

extern "C" {

EDGE_PAD(aclnnReflectionPad1d)
EDGE_PAD(aclnnReflectionPad2d)
EDGE_PAD(aclnnReplicationPad1d)
EDGE_PAD(aclnnReplicationPad2d)
EDGE_PAD(aclnnReplicationPad3d)
TRIANGLE(Tril, true)
TRIANGLE(Triu, false)

int aclnnStackGetWorkspaceSize(const TensorList* pieces, int64_t dim, const Tensor* out, PLANNED) {
  const auto kernel = [list = copies_of(*pieces), axis = axis_of(dim, *out).value_or(0),
                       to = *out] {
    for_each_place(to.sizes, [&](const Ints& place) {
      Ints inside = place;
      inside.erase(inside.begin() + axis);
      move_element(list[place[axis]], inside, to, place);
    });
  };
  return plan_if(is_real(out->dtype) || is_wide_unsigned(out->dtype) || is_complex(out->dtype),
                 {"aclnnStack", {pieces, dim, out}, out, kernel}, {workspace, executor});
}

int aclnnRollGetWorkspaceSize(const Tensor* self, const Ints* shifts, const Ints* dims,
                              const Tensor* out, PLANNED) {
  const auto find = [from = *self, by = *shifts, axes = *dims](Ints place) {
    const auto back = [](int64_t at, int64_t size) { return (at % size + size) % size; };
    for (size_t i = 0; i < axes.size(); ++i) {
      const size_t axis = axis_of(axes[i], from).value_or(0);
      place[axis] = back(place[axis] - by[i], from.sizes[axis]);
    }
    return axes.empty()
               ? place_of(back(number_of(place, from.sizes) - by[0], from.numel()), from.sizes)
               : place;
  };
  return plan_if(is_common(self->dtype) || self->dtype == kUInt32,
                 {"aclnnRoll", {self, shifts, dims, out}, out, picking(*self, *out, find)},
                 {workspace, executor});
}

int aclnnRepeatGetWorkspaceSize(const Tensor* self, const Ints* repeats, const Tensor* out,
                                PLANNED) {
  const auto find = [sizes = self->sizes](Ints place) {
    place.erase(place.begin(), place.end() - sizes.size());
    std::transform(place.begin(), place.end(), sizes.begin(), place.begin(), std::modulus<>());
    return place;
  };
  const int dtype = self->dtype;
  const bool is_refused = dtype == kComplex32 || dtype == kFloat8E8M0 ||
                          (is_float8(dtype) && !on_950()) ||
                          (dtype == kUInt16 && !is_common(kBFloat16) && family() != Family::k310P);
  return plan_if(!is_refused,
                 {"aclnnRepeat", {self, repeats, out}, out, picking(*self, *out, find)},
                 {workspace, executor});
}

int aclnnRepeatInterleaveGetWorkspaceSize(const Tensor* self, const Tensor* repeats, int64_t size,
                                          const Tensor* out, PLANNED) {
  return repeat_interleave({"aclnnRepeatInterleave", {self, repeats, size, out}, out, {}}, *self,
                           *repeats, 0, std::nullopt, {workspace, executor});
}

int aclnnRepeatInterleaveWithDimGetWorkspaceSize(const Tensor* self, const Tensor* repeats,
                                                 int64_t dim, int64_t size, const Tensor* out,
                                                 PLANNED) {
  return repeat_interleave(
      {"aclnnRepeatInterleaveWithDim", {self, repeats, dim, size, out}, out, {}}, *self, *repeats,
      0, dim, {workspace, executor});
}

int aclnnRepeatInterleaveIntGetWorkspaceSize(const Tensor* self, int64_t repeats, int64_t size,
                                             const Tensor* out, PLANNED) {
  return repeat_interleave({"aclnnRepeatInterleaveInt", {self, repeats, size, out}, out, {}}, *self,
                           std::nullopt, repeats, std::nullopt, {workspace, executor});
}

int aclnnRepeatInterleaveIntWithDimGetWorkspaceSize(const Tensor* self, int64_t repeats,
                                                    int64_t dim, int64_t size, const Tensor* out,
                                                    PLANNED) {
  return repeat_interleave(
      {"aclnnRepeatInterleaveIntWithDim", {self, repeats, dim, size, out}, out, {}}, *self,
      std::nullopt, repeats, dim, {workspace, executor});
}

int aclnnSWhereGetWorkspaceSize(const Tensor* condition, const Tensor* self, const Tensor* other,
                                const Tensor* out, PLANNED) {
  const auto kernel = [mask = *condition, yes = *self, no = *other, to = *out] {
    for_each_place(to.sizes, [&](const Ints& place) {
      const bool is_set = *element(grown(mask, to.sizes), place) != 0;
      move_element(grown(is_set ? yes : no, to.sizes), place, to, place);
    });
  };
  const int dtype = out->dtype;
  return plan_if(is_real(dtype) || is_wide_unsigned(dtype) || is_complex(dtype) ||
                     (dtype == kBFloat16 && family() != Family::k910),
                 {"aclnnSWhere", {condition, self, other, out}, out, kernel},
                 {workspace, executor});
}

int aclnnEmbeddingGetWorkspaceSize(const Tensor* weight, const Tensor* indices, const Tensor* out,
                                   PLANNED) {
  const auto find = [rows = *indices](Ints place) {
    return Ints{index_at(rows, Ints(place.begin(), place.end() - 1)), place.back()};
  };
  return plan_if(is_real(weight->dtype) || is_complex(weight->dtype),
                 {"aclnnEmbedding", {weight, indices, out}, out, picking(*weight, *out, find)},
                 {workspace, executor});
}

int aclnnInplaceOneGetWorkspaceSize(const Tensor* target, PLANNED) {
  const auto kernel = [to = *target] {
    update_elements(to, [&](char* element) { convert("\1", kInt8, element, to.dtype); });
  };
  return plan_if(is_real(target->dtype), {"aclnnInplaceOne", {target}, target, kernel},
                 {workspace, executor});
}
}

}  // namespace fake

PHASE_TWO(aclnnStack)
PHASE_TWO(aclnnRoll)
PHASE_TWO(aclnnRepeat)
PHASE_TWO(aclnnRepeatInterleave)
PHASE_TWO(aclnnRepeatInterleaveWithDim)
PHASE_TWO(aclnnRepeatInterleaveInt)
PHASE_TWO(aclnnRepeatInterleaveIntWithDim)
PHASE_TWO(aclnnSWhere)
PHASE_TWO(aclnnEmbedding)
PHASE_TWO(aclnnInplaceOne)
