#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <stdexcept>
#include <utility>

namespace cann_ops {

// Static, because code for two instruction sets includes this.
[[noreturn]] __attribute__((noinline, cold, unused)) static void raise_full_list() {
  throw std::length_error("torch_cann_ops: a list of fixed capacity is full. Please report this.");
}

// A list that never allocates. c10::SmallVector would tie the CPU kernels to torch's headers.
template <class T, size_t Capacity>
class InlineVector {
 public:
  InlineVector() = default;
  InlineVector(std::initializer_list<T> values) { append(values); }
  template <class Values>
  static InlineVector of(const Values& values) {
    InlineVector list;
    list.append(values);
    return list;
  }

  template <class Values>
  void append(const Values& values) {
    for (const T& value : values) {
      push_back(value);
    }
  }
  void push_back(T value) {
    if (size_ == Capacity) {
      raise_full_list();
    }
    items_[size_++] = std::move(value);
  }
  T pop_back() { return std::move(items_[--size_]); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](size_t index) { return items_[index]; }
  const T& operator[](size_t index) const { return items_[index]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }
  const T* data() const { return items_.data(); }
  T* begin() { return items_.data(); }
  T* end() { return items_.data() + size_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return items_.data() + size_; }

  bool operator==(const InlineVector& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }
  bool operator!=(const InlineVector& other) const { return !(*this == other); }

 private:
  std::array<T, Capacity> items_{};
  size_t size_ = 0;
};

}  // namespace cann_ops
