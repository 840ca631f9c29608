// A hash of all that a verdict depends on, so that a call which was fine need not be judged again.
#pragma once

#include <ATen/core/IListRef.h>
#include <ATen/core/List.h>
#include <ATen/core/Tensor.h>

#include <atomic>

namespace cann_ops::aten {

class Signature {
 public:
  uint64_t value() const { return value_; }

  template <class T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
  void add(T word) {
    const auto product = __uint128_t{value_ ^ static_cast<uint64_t>(word)} * 0x9E3779B97F4A7C15U;
    value_ = static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  }
  void add(double number) { add(std::hash<double>()(number)); }
  void add(const void* identity) { add(reinterpret_cast<uintptr_t>(identity)); }
  void add(const c10::SymInt& number) { add(number.as_int_unchecked()); }
  void add(c10::Device device) { add(device.type()); }
  // The model only asks whether a number is zero.
  void add(const at::Scalar& number) { add(!number.isSymbolic() && number.equal(0)); }

  void add(const at::Tensor& tensor) {
    const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    add(impl.key_set().raw_repr());
    add(c10::typeMetaToScalarType(impl.dtype()));
    if (impl.has_storage() && !impl.has_symbolic_sizes_strides() && !impl.is_nested()) {
      add(impl.sizes());
      add(impl.strides());
      add(impl.storage_offset());
      add(impl.unsafe_storage().nbytes());
    }
  }

  template <class T>
  void add(const std::optional<T>& value) {
    add(value.has_value());
    if (value) {
      add(*value);
    }
  }
  template <class T>
  void add(c10::ArrayRef<T> values) {
    add_all<T>(values);
  }
  void add(const at::ITensorListRef& values) { add_all<at::Tensor>(values); }
  template <class T>
  void add(const c10::List<T>& values) {
    add_all<T>(values);
  }

 private:
  template <class T, class Values>
  void add_all(const Values& values) {
    add(values.size());
    for (const auto& value : values) {
      const T& element = value;  // a c10::List gives proxies
      add(element);
    }
  }

  uint64_t value_ = 0x243F6A8885A308D3U;
};

// Remembers two bits for each of the latest signatures, in fixed memory and without a lock.
class SignatureCache {
 public:
  // Zero for a signature that it does not hold.
  int find(uint64_t signature) const {
    const uint64_t entry = entries_[signature >> kShift].load(std::memory_order_relaxed);
    return (entry ^ signature) < 4 ? static_cast<int>(entry & 3) : 0;
  }
  void keep(uint64_t signature, int bits) {
    entries_[signature >> kShift].store((signature & ~uint64_t{3}) | bits,
                                        std::memory_order_relaxed);
  }

 private:
  static constexpr int kShift = 48;
  std::array<std::atomic<uint64_t>, size_t{1} << (64 - kShift)> entries_{};
};

}  // namespace cann_ops::aten
