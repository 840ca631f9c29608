"""Watches and steers the stand-in for CANN, from a process that runs on it."""

import contextlib
import ctypes
import functools
import json
import os

ACTIVE = "FAKE_CANN" in os.environ

DTYPES = {
    0: "float32", 1: "float16", 2: "int8", 3: "int32", 4: "uint8", 6: "int16", 7: "uint16",
    8: "uint32", 9: "int64", 10: "uint64", 11: "float64", 12: "bool", 16: "complex64",
    17: "complex128", 27: "bfloat16", 33: "complex32", 35: "float8_e5m2", 36: "float8_e4m3fn",
    37: "float8_e8m0fnu",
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


def _with_named_dtype(fields):
    return {**fields, "dtype": DTYPES[fields["dtype"]]} if "dtype" in fields else fields


@contextlib.contextmanager
def launches():
    """Gives a list that, once the block ends, holds the aclnn calls made inside it.

    Each is its api, device, stream, and args in the form of tests/data/cann_answers.jsonl.
    """
    seen = []
    synchronize()
    library().fake_log(True)
    try:
        yield seen
    finally:
        synchronize()
        lines = library().fake_log(False).splitlines()
        seen += [json.loads(line, object_hook=_with_named_dtype) for line in lines]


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


def refuses(api, args):
    """Whether phase 1 fails, for arguments in the form of tests/data/cann_answers.jsonl."""
    base = library()
    pointer, int64 = ctypes.c_void_p, ctypes.c_int64
    codes = {name: code for code, name in DTYPES.items()}
    made = []

    def array(kind, values):
        return (kind * len(values))(*values), int64(len(values))

    def create(kind, *arguments):
        function = getattr(base, f"aclCreate{kind}")
        function.restype = pointer
        return kind, pointer(function(*arguments))

    def tensor(given):
        strides, storage = array(int64, given["strides"])[0], array(int64, [given["storage"]])
        described = *array(int64, given["sizes"]), codes[given["dtype"]], strides
        return create("Tensor", *described, int64(given["offset"]), 2, *storage, None)

    def convert(given):
        if isinstance(given, int):
            return int64(given)
        if isinstance(given, dict):
            number = ctypes.byref(ctypes.c_double(given.get("scalar", 0)))
            made.append(tensor(given) if "dtype" in given else create("Scalar", number, 11))
        elif given and isinstance(given[0], dict):
            made.append(create("TensorList", *array(pointer, [tensor(t)[1] for t in given])))
        else:
            made.append(create("IntArray", *array(int64, given)))
        return made[-1][1]

    plan = getattr(
        ctypes.CDLL(f"libopapi_{'nn' if api == 'aclnnFlip' else 'math'}.so"),
        f"{api}GetWorkspaceSize",
    )
    executor = pointer()
    status = plan(*map(convert, args), ctypes.byref(int64()), ctypes.byref(executor))
    for kind, handle in [("AclOpExecutor", executor), *made]:
        getattr(base, f"aclDestroy{kind}")(handle)
    return status != 0
