"""Compares a call on the CPU with `enable()` and without."""

import torch

from tests.helpers.movements import storage_bytes
from tests.helpers.support import bytes_of
from torch_cann_ops import calls_taken
from torch_cann_ops._enable.switch import forced


def outcome(function, inputs):
    """All that a program can see of a call."""
    try:
        result = function(*inputs)
    except Exception as error:  # noqa: BLE001
        return type(error)
    seen = result.dtype, result.shape, result.stride(), result.storage_offset(), result._version
    aliases = [torch._C._is_alias_of(result, x) for x in inputs], result._base is None
    return (
        seen,
        aliases,
        bytes_of(result).tobytes(),
        [(x._version, storage_bytes(x)) for x in inputs],
    )


def assert_unchanged(function, make_inputs, native=None):
    """Gives whether our code ran."""
    expected = outcome(native or function, make_inputs())
    inputs = make_inputs()
    calls_taken(reset=True)
    with forced():
        assert outcome(function, inputs) == expected
    return bool(calls_taken())
