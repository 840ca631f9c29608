#pragma once

// The libraries hide every symbol but those with this mark, which another of them calls.
#define CANN_OPS_EXPORT __attribute__((visibility("default")))
