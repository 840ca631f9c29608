"""The model of CANN, asked about one aclnn call that is given by its descriptors."""

import collections
import ctypes
import functools
import subprocess

from filelock import FileLock

from tests.helpers.support import ROOT, object_of
from torch_cann_ops._native import libraries

# For each call: the model's name for it, if that differs, and its phase-1 arguments in C order.
CALLS = """
    SliceV2: source starts ends axes steps target
    Flip: source axes target
    InplaceCopy: target source
    InplaceZero InplaceOne: target
    InplaceFillScalar: target fill
    InplaceFillTensor=InplaceFillScalar: target other
    ConstantPadNd: source pads fill target
    Index: source others target
    Gather IndexSelect: source dim other target
    Cat Stack: others dim target
    Roll: source numbers axes target
    Repeat ReflectionPad1d ReflectionPad2d: source numbers target
    ReplicationPad1d ReplicationPad2d ReplicationPad3d: source numbers target
    RepeatInterleave: source other _ target
    RepeatInterleaveWithDim=RepeatInterleave: source other dim _ target
    RepeatInterleaveInt=RepeatInterleave: source number _ target
    RepeatInterleaveIntWithDim=RepeatInterleave: source number dim _ target
    SWhere: other source other target
    Embedding: source other target
    Tril Triu: source _ target
    InplaceTril=Tril InplaceTriu=Triu: target _
    IndexPutImpl: target others other number _
    Scatter: source dim other other number target
    InplaceScatter=Scatter: target dim other other number
    ScatterValue=Scatter: source dim other _ number target
    InplaceScatterValue=Scatter: target dim other _ number
    IndexCopy: source dim other other target
    InplaceIndexCopy=IndexCopy: target dim other other
    InplaceMaskedFillScalar InplaceMaskedFillTensor=InplaceMaskedFillScalar: target other _
    InplaceMaskedScatter: target other other
"""
ARGUMENTS, MODELLED_AS = {"aclrtMemsetAsync": ["target", "fill"]}, {}
for names, _, arguments in (line.partition(":") for line in CALLS.strip().splitlines()):
    for name, _, modelled in (word.partition("=") for word in names.split()):
        ARGUMENTS[f"aclnn{name}"] = arguments.split()
        MODELLED_AS[f"aclnn{name}"] = f"aclnn{modelled or name}"
FIELDS = {"other": "others", "dim": "axes", "number": "numbers", "pads": "numbers"}

Verdict = collections.namedtuple("Verdict", "engine kernels bytes ai_cpu_kernels")


@functools.cache
def _ask_model():
    """The library hides the model, so its object is linked again."""
    source, model = ROOT / "tests/helpers/ask_model.cpp", object_of(libraries.core(), "cann")
    built = ROOT / f"build/model-{libraries.short_hash(model, source.read_text())}.so"
    built.parent.mkdir(exist_ok=True)
    with FileLock(f"{built}.lock"):
        if not built.exists():
            flags = [*libraries.COMPILE_FLAGS, "-fvisibility=default", f"-I{ROOT / 'csrc'}"]
            subprocess.run(["c++", *flags, "-shared", source, model, "-o", built], check=True)
    function = ctypes.CDLL(built).ask_model
    function.restype = ctypes.c_char_p
    return function


def judge(api, args, soc):
    """What CANN 9.0 does with a call, given in the form of tests/data/cann_answers.jsonl."""
    given = collections.defaultdict(list)
    for name, value in zip(ARGUMENTS[api], args, strict=True):
        given[FIELDS.get(name, name)] += value if isinstance(value, list) else [value]
    has_fill = any(fill["scalar"] for fill in given["fill"])
    words = [soc, MODELLED_AS.get(api, api), int(has_fill), len(given["others"])]
    for name in ("axes", "starts", "ends", "steps", "numbers"):
        words += [len(given[name]), *map(int, given[name])]
    for t in (given["source"] or given["target"]) + given["target"] + given["others"]:
        rank = len(t["sizes"])
        words += [t["dtype"], t["offset"], t["storage"], rank, *t["sizes"], rank, *t["strides"]]
    counts = (ctypes.c_int64 * 3)()
    engine = _ask_model()(" ".join(map(str, words)).encode(), counts)
    return Verdict(engine.decode(), *counts)
