"""Under enable(), native is always the way back. And we check what torch_npu's kernels check."""

import subprocess
import warnings

import pytest
import torch
import torch_npu
from torch.utils.dlpack import to_dlpack

from tests import fake_cann
from tests.fake_cann.build import environment
from tests.helpers.launches import apis, verdicts
from tests.helpers.support import ROOT, bytes_of, run_python
from torch_cann_ops import calls_taken, enable, flip, slice_v2
from torch_cann_ops._cli import check, cures
from torch_cann_ops._native import libraries, load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COPY, FLIP = "aclnnInplaceCopyGetWorkspaceSize", "aclnnFlipGetWorkspaceSize"


@pytest.mark.parametrize(
    ("name", "function", "value", "calls_before"),
    [
        ("flip of bytes", COPY, 161002, 0),
        ("flip of bytes", FLIP, 561103, 0),
        ("flip of bytes", COPY, 561103, 1),
        ("flip of bytes", "workspace", 2**40, 2),
        ("flip of bytes", "aclCreateTensor", 1, 3),
        ("assignment", COPY, 561103, 0),
        ("assignment of a scalar", "aclnnInplaceFillScalarGetWorkspaceSize", 161002, 0),
        ("slice gradient", "workspace", 2**40, 0),
        ("index_select", "aclnnIndexSelectGetWorkspaceSize", 161002, 0),
        ("index_select", "workspace", 2**40, 0),
    ],
)
def test_a_cure_that_fails_gives_way_to_the_native_call(name, function, value, calls_before):
    (cure,) = [cure for cure in cures.CURES if cure.name == name]
    given, expected = (cures.inputs(cure.dtype, where, rows=8) for where in ("npu", "cpu"))
    fake_cann.synchronize()
    allocated = torch.npu.memory_allocated()
    with fake_cann.launches() as native:
        cure.on(*given)()
    calls_taken(reset=True)
    fake_cann.inject(function, value, calls_before)
    with enable(), fake_cann.launches() as seen:
        result = cure.on(*given)()
    assert (seen[-1]["args"], calls_taken()) == (native[-1]["args"], {})
    assert (bytes_of(result) == bytes_of(cure.on(*expected)())).all()
    assert (bytes_of(given[0]) == bytes_of(expected[0])).all()
    del result
    assert torch.npu.memory_allocated() == allocated


def test_where_native_is_refused_too_the_target_is_untouched():
    x = torch.arange(8, dtype=torch.uint8).npu()
    fake_cann.inject("aclnnInplaceFillScalarGetWorkspaceSize", 161002)
    with enable(), pytest.raises(RuntimeError, match="aclnnInplaceFillScalar failed"):
        x.view(torch.float8_e4m3fn)[::2].fill_(-3.5)
    assert x.cpu().tolist() == list(range(8))


@pytest.mark.slow
def test_scratch_that_does_not_fit_costs_one_warning():
    code = """
        import torch, torch_cann_ops, warnings
        from tests import fake_cann
        warnings.simplefilter("always")
        torch_cann_ops.enable()
        x = torch.arange(3).byte().npu()
        for _ in range(3):
            fake_cann.inject("workspace", 2**40, calls_before=1)
            assert x.flip(0).cpu().tolist() == [2, 1, 0]
        print(torch_cann_ops.calls_taken().total())
    """
    done = run_python(code)
    assert (done.stdout, done.stderr.count("could not serve a call of aten::flip")) == ("0\n", 1)
    assert "bytes of workspace" in done.stderr


@pytest.mark.exhaustive
def test_a_cure_whose_call_this_cann_lacks():
    code = """
        import torch, torch_cann_ops
        torch_cann_ops.enable()
        grad = torch.ones(4, 3, 3).npu()
        print(torch.ops.aten.slice_backward(grad, [4, 3, 7], 2, 0, 7, 3).cpu().sum().item())
    """
    done = run_python(code, env=environment("without_pad"))
    assert done.stdout == "36.0\n"
    assert "cannot call aclnnConstantPadNd" in done.stderr


@pytest.mark.slow
def test_a_failure_of_an_earlier_launch_is_not_swallowed():
    code = """
        import os, time, torch, torch_cann_ops
        from tests import fake_cann
        torch_cann_ops.enable()
        x = torch.ones(3).bfloat16().npu()
        fake_cann.inject("aclnnFlip", 207001)
        try:
            for _ in range(200):
                x.flip(0)
                time.sleep(0.05)
        except RuntimeError as error:
            print("Inner error" in str(error), flush=True)
        os._exit(0)
    """
    assert run_python(code).stdout == "True\n"


def test_we_stay_out_while_jit_compile_is_on():
    source = torch.ones(4, 6, dtype=torch.complex64).npu()
    calls_taken(reset=True)
    torch.npu.set_compile_mode(jit_compile=True)
    try:
        # The stand-in has no aclop path, so this op's native kernel is one that launches nothing.
        with torch.library._scoped_library("aten", "IMPL") as library, enable():
            library.impl("flip", lambda x, dims: x, "PrivateUse1")
            with fake_cann.launches() as seen:
                source.flip(0)
    finally:
        torch.npu.set_compile_mode(jit_compile=False)
    assert (seen, calls_taken()) == ([], {})


@pytest.mark.parametrize("start", [0, 3])
def test_foreign_storage(start):
    x = torch.arange(40.0).bfloat16()
    moved = x.npu()
    foreign = torch.asarray(to_dlpack(moved[start:]))
    assert flip(foreign, 0).cpu().tolist() == x[start:].flip(0).tolist()
    if start == 0:
        with enable(), fake_cann.launches() as seen:
            assert foreign.flip(0).cpu().tolist() == x.flip(0).tolist()
        assert seen[0]["args"][0]["dtype"] == "int16"


@pytest.fixture
def unsafe():
    """A tensor that is marked as after restart_device, and one that is not."""
    marked = torch.ones(4, 6, dtype=torch.complex64).npu()[:, ::2]
    torch_npu._C._mark_all_npu_data_ptr_unsafe(0)
    torch_npu._C._set_npu_data_unsafe_flag(True)
    yield marked, torch.zeros(4, 3, dtype=torch.complex64).npu()
    torch_npu._C._set_npu_data_unsafe_flag(False)


@pytest.mark.parametrize(
    "call",
    [
        lambda marked, fresh: flip(marked, 0),
        lambda marked, fresh: slice_v2(marked, 1, 3),
        lambda marked, fresh: marked.flip(0),
        lambda marked, fresh: marked.fill_(2),
        lambda marked, fresh: marked.fill_(fresh[0, 0]),
        lambda marked, fresh: fresh.copy_(marked),
        lambda marked, fresh: torch.constant_pad_nd(marked, (1, 1)),
        lambda marked, fresh: marked[[0]],
    ],
)
def test_memory_marked_unsafe_raises(call, unsafe):
    with enable(), pytest.raises(RuntimeError, match="unsafe data in the input tensor"):
        call(*unsafe)


def test_a_cured_copy_clears_the_mark(unsafe):
    marked, fresh = unsafe
    calls_taken(reset=True)
    with enable():
        marked.copy_(fresh)
    assert calls_taken() == {"copy_": 1}
    assert torch_npu._C._check_npu_data_ptr(marked.untyped_storage())


@pytest.mark.parametrize(
    ("dtype", "call"),
    [
        (torch.float8_e4m3fn, lambda x: x.fill_(1e9)),
        (torch.float8_e4m3fn, lambda x: x[:0].fill_(1e9)),
        (torch.uint16, lambda x: torch.constant_pad_nd(x.view(torch.float8_e5m2), (1, 1), 1e9)),
        (torch.complex128, lambda x: x[torch.ones(4, 5, dtype=torch.bool).npu()]),
        (torch.complex128, lambda x: torch.cat([torch.empty(0, dtype=x.dtype), x, x])),
        (torch.complex128, lambda x: x[:, ::2].copy_(torch.ones(5, dtype=x.dtype))),
    ],
)
def test_errors_are_natives(dtype, call):
    x = torch.zeros(4, 6 * dtype.itemsize, dtype=torch.uint8).npu().view(dtype)

    def error():
        with pytest.raises((RuntimeError, IndexError)) as caught:
            call(x)
        return caught.type, str(caught.value).splitlines()[0]

    with enable(), warnings.catch_warnings():
        warnings.filterwarnings("error", "torch_cann_ops")
        ours = error()
    assert ours == error()


@pytest.mark.parametrize("dtype", [torch.int16, torch.complex64, torch.float64], ids=str)
def test_a_write_that_needs_the_ai_cpu_uses_it_once(dtype):
    x = torch.zeros(3, 4, 64, dtype=dtype).npu()
    for write in (lambda to: to.fill_(7), lambda to: to.copy_(x[0, 0, :40:2]), torch.Tensor.zero_):
        with enable(), fake_cann.launches() as seen:
            write(x[1:, :, 1:60:3])
        assert sum(verdict.ai_cpu_kernels for verdict in verdicts(seen)) == 1, apis(seen)


def test_check_says_what_departs_from_the_model(monkeypatch, capsys):
    monkeypatch.setattr(check, "CASES", [])
    monkeypatch.setattr(check, "CURES", cures.CURES[:1])
    monkeypatch.setattr(check, "DTYPES", [torch.bfloat16, torch.float32])
    monkeypatch.setattr(cures, "foretold", lambda *_: ("refused", "AI Core"))
    assert check.run(["npu:0"])
    output = capsys.readouterr().out
    assert "torch.float32: skipped: our code did not step in" in output
    assert "3 passed, 0 failed, 1 skipped" in output  # two of them are writes to part of a buffer
    assert "torch.bfloat16: this CANN runs the native call, which the model says" in output


@pytest.mark.exhaustive
def test_without_torch_npus_search_the_split_libraries_come_first(tmp_path):
    (tmp_path / "main.cpp").write_text("""
        #include <dlfcn.h>
        #include <cstdio>
        #include "npu/aclnn/api.h"
        int main() {
          Dl_info found;
          dladdr(cann_ops::aclnn::find_function("aclnnFlip"), &found);
          std::puts(found.dli_fname);
        }
    """)
    library = libraries.npu(load.CORE_PATH)
    c10 = library.links[0]
    flags = *library.flags_for(library.units[0]), "-O0", f"-Wl,-rpath,{c10.parent}"
    inputs = tmp_path / "main.cpp", ROOT / "csrc/npu/aclnn/api.cpp", c10
    subprocess.run(["c++", *flags, *inputs, "-o", tmp_path / "main"], check=True)
    for layout, name in [("both", "libopapi_nn.so"), ("single", "libopapi.so")]:
        found = subprocess.check_output(tmp_path / "main", env=environment(layout), text=True)
        assert found.endswith(f"{name}\n")
