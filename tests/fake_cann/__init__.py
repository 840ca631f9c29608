"""Watches and steers the stand-in for CANN, from a process that runs on it."""

import contextlib
import ctypes
import functools
import json
import os

ACTIVE = "FAKE_CANN" in os.environ

DTYPES = {
    0: "float32", 1: "float16", 2: "int8", 3: "int32", 4: "uint8", 6: "int16", 9: "int64",
    11: "float64", 12: "bool", 16: "complex64", 17: "complex128", 27: "bfloat16",
}  # fmt: skip


@functools.cache
def library():
    loaded = ctypes.CDLL("libnnopbase.so")
    loaded.fake_counter.restype = ctypes.c_int64
    loaded.fake_log.restype = ctypes.c_char_p
    return loaded


def counter(name):
    return library().fake_counter(name.encode())


def inject(function, value=1, calls_before=0):
    """Makes one later call of `function` fail with `value`; "workspace" adds that many bytes."""
    library().fake_inject(function.encode(), ctypes.c_int64(value), calls_before)


def synchronize():
    import torch

    for device in range(torch.npu.device_count()):
        with torch.npu.device(device):
            # Autograd aborts on a device that has been made current, but has no stream yet.
            torch.npu.current_stream()
            torch.npu.synchronize()


@contextlib.contextmanager
def launches():
    """Gives a list that, once the block ends, holds the aclnn calls made inside it."""
    seen = []
    synchronize()
    library().fake_log(True)
    try:
        yield seen
    finally:
        synchronize()
        for launch in map(json.loads, library().fake_log(False).splitlines()):
            seen.append({**launch, "dtype": DTYPES.get(launch["dtype"], launch["dtype"])})


@contextlib.contextmanager
def held(hold=True):
    """Stalls torch_npu's task queue at its next launch until the block ends."""
    library().fake_hold(hold)
    try:
        yield
    finally:
        library().fake_hold(False)


@contextlib.contextmanager
def kernels_skipped():
    library().fake_skip_kernels(True)
    try:
        yield
    finally:
        library().fake_skip_kernels(False)
