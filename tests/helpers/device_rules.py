"""Short programs whose outcome depends on a device's rules. `outcomes` needs an "npu"."""

import io
import re
import warnings

import torch

PROGRAMS = """
torch.where(x.bool(), x, host)
torch.where(x.bool(), x, host[0, 0])
x.clone().fill_(host[0, 0])
x.clone().index_put_((index,), host[:1])
x.masked_fill(host.bool(), 1)
torch.cat([x, host])
x.index_select(0, index)
x.gather(0, index[None])
x[index]
host[index.npu()]
x.clone().copy_(host)
host.clone().copy_(x)
x.numpy()
x.tolist()
x.double()
x.to(torch.float64)
x.to("npu", torch.float64)
host.double().npu()
host.double().npu().double()
host.to("npu", torch.float64)
torch.empty(2, dtype=torch.float64, device="npu")
x.cpu()
x.is_npu
x.type()
x.t()[1:]
host.pin_memory().is_pinned()
torch.randn(2, device="npu", generator=torch.Generator())
torch.Generator("npu").device.type
stored(x)
stored(x, map_location="cpu")
torch.nn.Linear(2, 2).npu().weight
torch.nn.Linear(2, 2).npu().double().weight
keeps_its_parameter(torch.nn.Linear(2, 2))
torch.get_autocast_dtype("npu")
torch.npu.is_bf16_supported()
torch.npu.get_device_name()
autocast_ops()
""".strip().splitlines()


def stored(x, **options):
    file = io.BytesIO()
    torch.save(x, file)
    file.seek(0)
    return torch.load(file, **options)


def keeps_its_parameter(module):
    before = module.weight
    return module.npu().weight is before


def autocast_ops():
    names = torch._C._dispatch_get_registrations_for_dispatch_key("AutocastPrivateUse1")
    # Only CUDA has the first, and torch.norm does not call the second.
    return sorted(name for name in names if re.match(r"aten::(?!cudnn|norm\.)", name))


def _outcome(program):
    host = torch.arange(6.0).view(2, 3)
    try:
        result = eval(
            program, globals(), {"host": host, "x": host.npu(), "index": torch.tensor([1])}
        )
    except (RuntimeError, TypeError):
        return "raises"
    return str((result.device, result.dtype, result.shape) if torch.is_tensor(result) else result)


def outcomes():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {program: _outcome(program) for program in PROGRAMS}
