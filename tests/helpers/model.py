"""The model of CANN, asked about one aclnn call that is given by its descriptors."""

import collections
import ctypes
import functools
import subprocess

from filelock import FileLock

from tests.helpers.support import ROOT, object_of
from torch_cann_ops._native import libraries

# What each phase-1 argument is, in C order.
ARGUMENTS = {
    "aclnnSliceV2": ("source", "starts", "ends", "axes", "steps", "target"),
    "aclnnFlip": ("source", "axes", "target"),
    "aclnnInplaceCopy": ("target", "source"),
    "aclnnInplaceZero": ("target",),
    "aclnnInplaceFillScalar": ("target", "fill"),
    "aclnnConstantPadNd": ("source", "pads", "fill", "target"),
    "aclnnIndex": ("source", "others", "target"),
    "aclnnGather": ("source", "dim", "index", "target"),
    "aclnnIndexSelect": ("source", "dim", "index", "target"),
    "aclnnCat": ("others", "dim", "target"),
    "aclrtMemsetAsync": ("target", "fill"),
}


Verdict = collections.namedtuple("Verdict", "engine kernels bytes ai_cpu_kernels")


@functools.cache
def _ask_model():
    """The library hides the model, so its objects are linked again."""
    core, source = libraries.core(), ROOT / "tests/helpers/ask_model.cpp"
    objects = [object_of(core, unit) for unit in core.units if unit.source.startswith("cann/")]
    built = ROOT / f"build/model-{libraries.short_hash(objects, source.read_text())}.so"
    built.parent.mkdir(exist_ok=True)
    with FileLock(f"{built}.lock"):
        if not built.exists():
            flags = [*libraries.COMPILE_FLAGS, "-fvisibility=default", f"-I{ROOT / 'csrc'}"]
            subprocess.run(["c++", *flags, "-shared", source, *objects, "-o", built], check=True)
    function = ctypes.CDLL(built).ask_model
    function.restype = ctypes.c_char_p
    return function


def judge(api, args, soc):
    """What CANN 9.0 does with a call, given in the form of tests/data/cann_answers.jsonl."""
    given = dict(zip(ARGUMENTS[api], args, strict=True))
    others = [given["index"]] if "index" in given else given.get("others", [])
    if "dim" in given:
        given["axes"] = [given["dim"]]
    words = [soc, api, int(bool(given.get("fill", {}).get("scalar"))), len(others)]
    for name in ("axes", "starts", "ends", "steps", "pads"):
        words += [len(given.get(name, [])), *given.get(name, [])]
    for t in (given.get("source", given["target"]), given["target"], *others):
        rank = len(t["sizes"])
        words += [t["dtype"], t["offset"], t["storage"], rank, *t["sizes"], rank, *t["strides"]]
    counts = (ctypes.c_int64 * 3)()
    engine = _ask_model()(" ".join(map(str, words)).encode(), counts)
    return Verdict(engine.decode(), *counts)
