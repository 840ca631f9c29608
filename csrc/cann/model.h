// The model of CANN: what version 9.0 does with a call. docs/architecture.md names the vendor's
// files behind each rule, and tests/chip/test_model.py holds it to answers from CANN's own host
// code.
#pragma once

#include "cann/call.h"

namespace cann_ops::cann {

// From best to worst. A copy by the DMA engine, and a call that launches nothing, count as kAiCore.
enum class Engine : uint8_t { kAiCore, kUnknown, kAiCpu, kRefused };

inline const char* name(Engine engine) {
  constexpr const char* kNames[] = {"AI Core", "unknown", "AI CPU", "refused"};
  return kNames[static_cast<size_t>(engine)];
}

// Why a call is off the AI Core. The audit's advice goes by this.
enum class Cause : uint8_t {
  kNone,
  kDtype,
  kCast,
  kStrides,
  kIndices,
  kSize,
  kRank,
  kArguments,
  kMissingCall,
};

inline const char* name(Cause cause) {
  constexpr const char* kNames[] = {"",     "dtype", "cast",      "strides",     "indices",
                                    "size", "rank",  "arguments", "missing-call"};
  return kNames[static_cast<size_t>(cause)];
}

struct Reason {
  Cause cause = Cause::kNone;
  const char* text = "";
};

struct Verdict {
  Engine engine = Engine::kAiCore;  // the worst among the call's kernels
  int64_t kernels = 0;
  int64_t bytes = 0;  // that its kernels write, together
  // Off the AI Core, these two make a sentence: "ViewCopy" "has no ...".
  const char* subject = "";
  Reason reason{};
  int64_t ai_cpu_kernels = 0;

  // One kernel on the AI CPU outweighs any number on the AI Core.
  std::pair<Engine, int64_t> slowness() const { return {engine, ai_cpu_kernels}; }

  // As if the other call came after this one.
  void add(const Verdict& other) {
    if (other.engine > engine) {
      engine = other.engine;
      subject = other.subject;
      reason = other.reason;
    }
    kernels += other.kernels;
    bytes += other.bytes;
    ai_cpu_kernels += other.ai_cpu_kernels;
  }
};

Verdict judge(const Call& call, const Chip& chip);

// The new tensor that a relabelled call fills, from its other fields. Nothing for bad arguments.
std::optional<Tensor> result_of(const Call& call, Dtype dtype);

}  // namespace cann_ops::cann
