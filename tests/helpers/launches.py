"""The calls that reached the stand-in, and what the model of CANN says of them."""

import re

import torch

from tests import fake_cann
from tests.helpers import model
from torch_cann_ops._chip.routes import ENGINES


def verdicts(seen):
    """What the model of CANN says of the launches that the stand-in logged, on the present chip."""
    soc = torch.npu.get_device_name()
    return [model.judge(launch["api"], launch["args"], soc) for launch in seen]


def engines(seen):
    return {verdict.engine for verdict in verdicts(seen)}


def apis(seen):
    return [launch["api"].removeprefix("aclnn") for launch in seen]


def named(launch):
    """A launch's arguments, as its source, target, axes and so on."""
    return dict(zip(model.ARGUMENTS[launch["api"]], launch["args"]))


def attempt(function, inputs):
    """The worst engine, the calls, and the result."""
    result = None
    with fake_cann.launches() as seen:
        try:
            result = function(*inputs)
        except RuntimeError as error:
            assert re.search("is not supported|more than 8 dimensions", str(error))  # noqa: PT017
    worst = max(engines(seen), key=ENGINES.index, default="AI Core")
    return "refused" if result is None else worst, seen, result
