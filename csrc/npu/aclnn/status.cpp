#include "npu/aclnn/status.h"

#include <c10/util/Exception.h>

#include "npu/aclnn/api.h"

namespace cann_ops::aclnn {
namespace {

struct Status {
  int code;
  const char* name;
  const char* remedy;
};

constexpr const char* kReport =
    "Please report this to torch_cann_ops, with the output of `python -m torch_cann_ops info`.";
constexpr const char* kReadLog =
    "Run again with ASCEND_SLOG_PRINT_TO_STDOUT=1 to see CANN's log, and check the device with "
    "`npu-smi info`.";
constexpr const char* kInstallKernels =
    "Check that CANN's operator (kernels) package for this chip is installed, in the toolkit's "
    "version.";

constexpr Status kStatuses[] = {
    {161001, "ACLNN_ERR_PARAM_NULLPTR", kReport},
    {161002, "ACLNN_ERR_PARAM_INVALID", kReport},
    {361001, "ACLNN_ERR_RUNTIME_ERROR", kReadLog},
    {561000, "ACLNN_ERR_INNER", kReadLog},
    {561001, "ACLNN_ERR_INNER_INFERSHAPE_ERROR", kReport},
    {561002, "ACLNN_ERR_INNER_TILING_ERROR", kReport},
    {561003, "ACLNN_ERR_INNER_FIND_KERNEL_ERROR", kInstallKernels},
    {561103, "ACLNN_ERR_INNER_NULLPTR",
     "CANN gives this status for any failure below its argument checks, so its own text tells "
     "more. Run again with ASCEND_SLOG_PRINT_TO_STDOUT=1 to see CANN's log."},
    {561107, "ACLNN_ERR_INNER_OPP_PATH_NOT_FOUND",
     "Source CANN's set_env.sh, which sets ASCEND_OPP_PATH."},
    {561112, "ACLNN_ERR_INNER_OPP_KERNEL_PKG_NOT_FOUND", kInstallKernels},
};

Status describe(int code) {
  for (const Status& status : kStatuses) {
    if (status.code == code) {
      return status;
    }
  }
  return {code, "unknown status", kReadLog};
}

// Reading the text consumes it.
std::string take_cann_text() {
  const char* text = ask_runtime("aclGetRecentErrMsg");
  return text == nullptr ? "(nothing)" : text;
}

}  // namespace

void check_status(const std::string& function, int status) {
  TORCH_CHECK(status == 0, function, " failed with status ", status, " (", describe(status).name,
              "). ", describe(status).remedy, "\nCANN says: ", take_cann_text());
}

void raise_null_descriptor(const std::string& api, const char* function) {
  TORCH_CHECK(false, function, " returned null for an argument of ", api,
              ". Check that the host is not out of memory.\nCANN says: ", take_cann_text());
}

}  // namespace cann_ops::aclnn
