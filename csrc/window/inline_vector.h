#pragma once

#include <array>
#include <cassert>
#include <cstddef>
#include <utility>

namespace cann_ops {

// A list that never allocates. c10::SmallVector would tie the CPU kernels to torch's headers.
template <class T, size_t Capacity>
class InlineVector {
 public:
  void push_back(T value) {
    assert(size_ < Capacity);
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

 private:
  std::array<T, Capacity> items_{};
  size_t size_ = 0;
};

}  // namespace cann_ops
