// The few vector operations that the kernels need. A Lane is 16 bytes, the reach of a byte shuffle
// on every instruction set; a Vector is as many lanes as a register holds.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#if defined(__AVX512VBMI__)
#include <immintrin.h>
#define CANN_OPS_ISA avx512
#elif defined(__AVX2__)
#include <immintrin.h>
#define CANN_OPS_ISA avx2
#else
#define CANN_OPS_ISA baseline
#endif
#if defined(__aarch64__)
#include <arm_neon.h>
#endif

#define CANN_OPS_INLINE inline __attribute__((always_inline))

namespace cann_ops::cpu::CANN_OPS_ISA {
namespace {  // see entry.h

constexpr int64_t kCacheLine = 64;
constexpr int64_t kLaneBytes = 16;
using Lane = uint8_t __attribute__((vector_size(16)));

template <class V>
CANN_OPS_INLINE V load(const char* source) {
  V value;
  std::memcpy(&value, source, sizeof(V));
  return value;
}

template <class V>
CANN_OPS_INLINE void store(char* target, V value) {
  std::memcpy(target, &value, sizeof(V));
}

// Loads each lane `stride` bytes after the one before.
template <class V>
CANN_OPS_INLINE V load_lanes(const char* source, int64_t /*stride*/) {
  return load<V>(source);
}

// A table entry for which lookup() gives zero.
constexpr uint8_t kNoByte = 0x80;

// Byte i of each lane becomes that lane's byte table[i].
template <class V>
V lookup(V bytes, V table);

#if defined(__AVX2__)

using Vector = uint8_t __attribute__((vector_size(32)));
constexpr bool kHasLookup = true;

template <>
CANN_OPS_INLINE Vector load_lanes<Vector>(const char* source, int64_t stride) {
  return Vector(_mm256_inserti128_si256(_mm256_castsi128_si256(load<__m128i>(source)),
                                        load<__m128i>(source + stride), 1));
}
template <>
CANN_OPS_INLINE Lane lookup(Lane bytes, Lane table) {
  return Lane(_mm_shuffle_epi8(__m128i(bytes), __m128i(table)));
}
template <>
CANN_OPS_INLINE Vector lookup(Vector bytes, Vector table) {
  return Vector(_mm256_shuffle_epi8(__m256i(bytes), __m256i(table)));
}

#elif defined(__aarch64__)

using Vector = Lane;
constexpr bool kHasLookup = true;

template <>
CANN_OPS_INLINE Lane lookup(Lane bytes, Lane table) {
  return Lane(vqtbl1q_u8(uint8x16_t(bytes), uint8x16_t(table)));
}

#else

using Vector = Lane;
constexpr bool kHasLookup = false;

#endif

constexpr int64_t kVectorBytes = sizeof(Vector);
constexpr int64_t kLanes = kVectorBytes / kLaneBytes;

// A vector full of the word at `source`.
template <class Word>
CANN_OPS_INLINE Vector broadcast(const char* source) {
  if constexpr (sizeof(Word) == kLaneBytes) {
    return load_lanes<Vector>(source, 0);
  } else {
    typedef Word Words __attribute__((vector_size(kVectorBytes)));  // NOLINT(modernize-use-using)
    return Vector(Words{} + load<Word>(source));
  }
}

// Where byte `index` of interleave()'s result comes from, counting through both operands.
constexpr uint8_t interleaved_byte(size_t index, size_t width, size_t half, size_t vector_bytes) {
  const size_t element = index % kLaneBytes / width;
  return element % 2 * vector_bytes + index / kLaneBytes * kLaneBytes + half * kLaneBytes / 2 +
         element / 2 * width + index % width;
}

// Alternates the elements in the low (0) or high (1) half of each lane of `a` and `b`.
template <size_t Width, size_t Half, class V, size_t... Index>
CANN_OPS_INLINE V interleave(V a, V b, std::index_sequence<Index...> /*bytes*/) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, interleaved_byte(Index, Width, Half, sizeof(V))...);
#else
  constexpr V kOrder{interleaved_byte(Index, Width, Half, sizeof(V))...};
  return __builtin_shuffle(a, b, kOrder);
#endif
}

}  // namespace
}  // namespace cann_ops::cpu::CANN_OPS_ISA
