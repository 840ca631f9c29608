// Two devices, their contexts, and the settings that torch_npu reads and writes as it starts.
#include <array>
#include <cstring>

#include "fake.h"

namespace {

constexpr int kDevices = 2;
std::array<int, kDevices> contexts{0, 1};
thread_local int device = -1;

}  // namespace

int fake::current_device() { return device; }

extern "C" {

int aclInit(const char* /*config*/) {
  fake::count("inits");
  return fake::kOk;
}

int aclrtGetDeviceCount(uint32_t* count) {
  *count = kDevices;
  return fake::kOk;
}

int aclrtSetDevice(int32_t index) {
  if (index < 0 || index >= kDevices) {
    return fake::fail(fake::kInvalidRuntimeArgument, "EE1001: no such device");
  }
  device = index;
  return fake::kOk;
}

int aclrtGetDevice(int32_t* index) {
  if (device < 0) {
    return fake::kNoContext;
  }
  *index = device;
  return fake::kOk;
}

int aclrtGetCurrentContext(int** context) {
  if (device < 0) {
    return fake::kNoContext;
  }
  *context = &contexts[device];
  return fake::kOk;
}

int aclrtSetCurrentContext(const int* context) { return aclrtSetDevice(*context); }

const char* aclrtGetSocName() {
  static const auto* const name = new std::string(fake::soc_name());
  return name->c_str();
}

// The structure begins with the version as text.
int aclsysGetCANNVersion(int /*package*/, char* version) {
  std::memcpy(version, "9.1.0", sizeof("9.1.0"));
  return fake::kOk;
}

int aclsysGetVersionStr(const char* /*package*/, char* version) {
  return aclsysGetCANNVersion(0, version);
}

int aclrtGetSysParamOpt(int /*option*/, int64_t* value) {
  *value = 0;
  return fake::kOk;
}

int aclrtDeviceCanAccessPeer(int32_t* can, int32_t /*device*/, int32_t /*peer*/) {
  *can = 1;
  return fake::kOk;
}

int aclrtGetStreamResLimit(void* /*stream*/, int /*kind*/, uint32_t* cores) {
  *cores = 20;
  return fake::kOk;
}

// Each thread's core limits follow the stream that it was last told to use.
int aclrtUseStreamResInCurrentThread(void* /*stream*/) {
  fake::count("core_limits_applied");
  return fake::kOk;
}

// These succeed, and nothing in the stand-in depends on what they set.
#define ACCEPT(function) \
  int function() { return fake::kOk; }

ACCEPT(aclAppLog)
ACCEPT(aclFinalize)
ACCEPT(aclSetCompileopt)
ACCEPT(aclmdlRICaptureThreadExchangeMode)
ACCEPT(aclrtCtxSetSysParamOpt)
ACCEPT(aclrtDestroyStream)
ACCEPT(aclrtDestroyStreamForce)
ACCEPT(aclrtDeviceEnablePeerAccess)
ACCEPT(aclrtGetLastError)
ACCEPT(aclrtPeekAtLastError)
ACCEPT(aclrtResetDevice)
ACCEPT(aclrtResetEvent)
ACCEPT(aclrtResetStreamResLimit)
ACCEPT(aclrtSetDeviceSatMode)
ACCEPT(aclrtSetOpExecuteTimeOut)
ACCEPT(aclrtSetOpExecuteTimeOutV2)
ACCEPT(aclrtSetOpWaitTimeout)
ACCEPT(aclrtSetStreamAttribute)
ACCEPT(aclrtSetStreamFailureMode)
ACCEPT(aclrtSetStreamOverflowSwitch)
ACCEPT(aclrtSetStreamResLimit)
ACCEPT(aclrtSetSysParamOpt)
ACCEPT(MsprofRegisterCallback)
}
