#pragma once

#include <string>

namespace cann_ops::aclnn {

// Raises for any status but 0, with its name, CANN's own text and a remedy. CANN keeps that text
// per thread, so call this on the thread that got the status.
void check_status(const std::string& function, int status);

[[noreturn]] void raise_null_descriptor(const std::string& api, const char* function);

}  // namespace cann_ops::aclnn
