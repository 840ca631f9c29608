// The model of CANN: what version 9.0 does with a call. docs/architecture.md names the vendor's
// files behind each rule, and tests/chip/test_model.py holds it to answers from CANN's own host
// code.
#pragma once

#include "cann/call.h"

namespace cann_ops::cann {

// From best to worst. A copy by the DMA engine, and a call that launches nothing, count as kAiCore.
enum class Engine : uint8_t { kAiCore, kUnknown, kAiCpu, kRefused };

const char* name(Engine engine);

struct Verdict {
  Engine engine = Engine::kAiCore;  // the worst among the call's kernels
  int64_t kernels = 0;
  int64_t bytes = 0;  // that its kernels write, together
  // Off the AI Core, these two make a sentence: "ViewCopy" "has no ...".
  const char* subject = "";
  const char* reason = "";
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

Verdict judge(const Call& call, Chip chip);

}  // namespace cann_ops::cann
