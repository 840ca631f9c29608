import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch._inductor.utils import run_and_get_code

from tests.helpers.exported import ROW_COUNTS, Model, exported
from tests.helpers.support import (
    CLAMPS_GUARD,
    COMPILER,
    MAX,
    MIN,
    SS,
    beyond_torch_2_7,
    native,
    run_python,
)
from torch_cann_ops import flip, slice_v2, sliced, strided_slice

backends = pytest.mark.parametrize(
    "backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]
)


def alone_and_fused(take):
    """Beside another op inductor fuses ours, and alone it calls our kernel."""
    return lambda x, y, *bounds: (take(x, *bounds), take(y, *bounds).sin())


def assert_one_graph(function, reference, calls, backend):
    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(function, backend=counter, fullgraph=True, dynamic=True)
    for arguments in calls:
        torch.testing.assert_close(compiled(*arguments), reference(*arguments))
    assert counter.frame_count == 1 or CLAMPS_GUARD


def block(x):
    y = slice_v2(x.sin(), [1, -6], [MAX, -1], [0, 1], [2, 1]).cos()
    z = strided_slice(x, [-2, 1], [MIN, 9], [1, 0], [-3, 1])
    return flip(y, [0, 1]) * 2, z.exp(), flip(x, 0)


@backends
def test_the_last_rows_need_one_graph_for_every_length(backend):
    assert_one_graph(
        alone_and_fused(lambda x: slice_v2(x, [-6], [MAX])),
        alone_and_fused(lambda x: x[-6:]),
        [(torch.rand(length, 21), torch.rand(length, 21)) for length in range(3, 21)],
        backend,
    )


@backends
def test_symbolic_bounds_need_one_graph(backend):
    x, y = torch.rand(5, 30), torch.rand(5, 30)
    assert_one_graph(
        alone_and_fused(lambda x, start, end: slice_v2(x, [start], [end])),
        alone_and_fused(lambda x, start, end: x[start:end]),
        [(x, y, start, end) for start in (-9, -5) for end in range(2, 8)],
        backend,
    )


@backends
def test_a_bound_may_change_sign_in_one_graph(backend):
    assert_one_graph(
        alone_and_fused(lambda x: strided_slice(x, [-1], [x.shape[0] - 9], [0], [-2])),
        alone_and_fused(lambda x: native(SS, x, [-1], [x.shape[0] - 9], [0], [-2])),
        # Not 6 to 8, which give one row or none: torch compiles apart for those sizes.
        [(torch.rand(length, 21), torch.rand(length, 21)) for length in (3, 4, 5, 9, 10, 19)],
        backend,
    )


@pytest.mark.parametrize("sign", [pytest.param(1, marks=pytest.mark.exhaustive), -1])
@pytest.mark.slow
def test_symbolic_bounds_and_steps_at_the_int64_limits(sign):
    def function(x, start, end, step):
        return strided_slice(x, [start], [end], [0], [step]) * 2

    compiled = torch.compile(function, fullgraph=True, dynamic=True)
    first, last = (MIN, MAX)[::sign]
    for bounds in [(3, 5 * sign + 3, 2 * sign), (first, last, 2 * sign), (-3, last, last)]:
        x = torch.arange(1.0, 10.0, requires_grad=True)
        result, expected = compiled(x, *bounds), function(x, *bounds)
        torch.testing.assert_close(result, expected)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (result, expected)))


def test_numpy_integers_while_tracing():
    one, ones = np.int64(1), np.array([1])

    def function(x):
        return flip(x, one), flip(x, ones), slice_v2(x, ones, [3], [one]), sliced(x)[one, one:]

    x = torch.rand(3, 4)
    torch.testing.assert_close(torch.compile(function, backend="aot_eager")(x), function(x))


@beyond_torch_2_7
def test_a_tensor_as_a_bound_exports():
    class Head(torch.nn.Module):
        def forward(self, x, count):
            return sliced(x)[:count]

    program = torch.export.export(Head(), (torch.arange(5), torch.tensor(3)))
    assert program.module()(torch.arange(5), torch.tensor(-1)).tolist() == [0, 1, 2, 3]


@backends
def test_batch_sizes_need_one_graph(backend):
    assert_one_graph(
        lambda x: flip(slice_v2(x, [1], [MAX], [1], [2]), [0, 1]) + 1,
        lambda x: x[:, 1::2].flip(0, 1) + 1,
        [(torch.rand(batch, 11),) for batch in range(2, 10)],
        backend,
    )


@pytest.mark.parametrize(
    "backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.exhaustive)]
)
@pytest.mark.slow
def test_results_stay_right_down_to_no_elements(backend):
    function = alone_and_fused(lambda x, end: slice_v2(x, [2], [end]))
    compiled = torch.compile(function, backend=backend, fullgraph=True, dynamic=True)
    for length, end in [(9, 7), (9, 3), (9, 2), (2, 7), (3, 7), (9, -8), (9, -2)]:
        inputs = [torch.rand(length, 4, requires_grad=True) for _ in "xy"]
        both = compiled(*inputs, end), alone_and_fused(lambda x, end: x[2:end])(*inputs, end)
        torch.testing.assert_close(*both)
        torch.testing.assert_close(
            *(torch.autograd.grad([y.sum() for y in results], inputs) for results in both)
        )


@backends
@beyond_torch_2_7
@torch._dynamo.config.patch(capture_scalar_outputs=True, capture_dynamic_output_shape_ops=True)
def test_data_dependent_sizes_and_bounds(backend):
    def function(x, bound):
        found = flip(slice_v2(x.nonzero(), [-3], [MAX]), 0)
        return found + 1, strided_slice(x, [bound.item()], [MIN], [0], [-2]) * 2

    compiled = torch.compile(function, backend=backend, fullgraph=True)
    for values, bound in [([1, 0, 2, 3, 4, 5], 4), ([0, 0, 0, 0, 0, 7], -2), ([0] * 6, -9)]:
        arguments = torch.tensor(values).float(), torch.tensor(bound)
        torch.testing.assert_close(compiled(*arguments), function(*arguments))


@backends
@pytest.mark.parametrize("dynamic", [False, True])
def test_forward_and_backward(backend, dynamic):
    compiled = torch.compile(block, backend=backend, fullgraph=True, dynamic=dynamic)
    for shape in [(7, 12), (12, 5)] if dynamic else [(7, 12)]:
        x = torch.rand(shape[::-1]).t().requires_grad_()
        results, expected = compiled(x), block(x)
        torch.testing.assert_close(results, expected, check_stride=True)
        grads = [torch.rand_like(y) for y in expected]
        torch.testing.assert_close(*(torch.autograd.grad(y, x, grads) for y in (results, expected)))


@pytest.mark.slow
def test_inductor_fuses_any_common_dtype():
    def function(inputs):
        written = [torch.ops.cann.slice_backward(x, [80], [70], [5], [1], [-2]) for x in inputs]
        return [y.float() + 1 for y in (*written, *(sliced(x)[::-1, 1::3] for x in inputs))]

    dtypes = torch.bool, torch.uint8, torch.int64, torch.bfloat16
    x = [torch.randint(2, (5, 33)).to(dtype) for dtype in dtypes]
    result, (code,) = run_and_get_code(torch.compile(function, fullgraph=True), x)
    torch.testing.assert_close(result, function(x))
    assert "torch.ops.cann" not in "".join(line for line in code.splitlines() if "#" not in line)


@pytest.mark.slow
def test_inductor_keeps_our_kernel_for_a_lone_op():
    x = torch.randint(255, (8, 9, 3), dtype=torch.uint8)
    result, (code,) = run_and_get_code(torch.compile(lambda x: flip(x, 2).flatten()), x)
    assert torch.equal(result, x.flip(2).flatten())
    assert "= torch.ops.cann.flip.default(" in code


@backends
def test_the_result_does_not_follow_a_later_change_to_the_input(backend):
    def function(x):
        before = slice_v2(x, [0], [MAX]), flip(x, 0) + 1
        x.add_(10)
        return before

    first, second = torch.compile(function, backend=backend, fullgraph=True)(torch.arange(3.0))
    assert (first.tolist(), second.tolist()) == ([0, 1, 2], [3, 2, 1])


@backends
def test_lazy_signs_survive(backend):
    def function(z):
        return flip(z.conj(), 0), flip(z.conj().imag, 0) + 1, slice_v2(z.view(2, 2).mH, [1], [2])

    z = torch.randn(4, dtype=torch.complex64)
    torch.testing.assert_close(torch.compile(function, backend=backend)(z), function(z))


def test_compiled_vmap():
    function = torch.vmap(lambda x: sliced(x)[::-2, 1:] + 1, 1)
    x = torch.rand(5, 3, 4)
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(x), function(x))


@pytest.mark.slow
def test_compiled_autograd():
    counter = CompileCounterWithBackend("aot_eager")
    for rows in (7, 9, 11):
        x = torch.rand(rows, 12, requires_grad=True)
        (expected,) = torch.autograd.grad(sum(y.sum() for y in block(x)), x)
        loss = sum(y.sum() for y in block(x))
        with torch._dynamo.compiled_autograd._enable(
            torch.compile(backend=counter, fullgraph=True)
        ):
            loss.backward()
        torch.testing.assert_close(x.grad, expected)
    assert 1 <= counter.frame_count <= (3 if CLAMPS_GUARD else 2)


@pytest.mark.slow
def test_an_exported_program_runs_in_a_new_process(tmp_path):
    program = exported().run_decompositions()
    assert "cann.slice_v2" in str(program.graph)
    torch.export.save(program, tmp_path / "model.pt2")
    inputs = [torch.rand(rows, 5) for rows in ROW_COUNTS]
    torch.save([(x, Model()(x)) for x in inputs], tmp_path / "calls.pt")
    code = """
        import torch, torch_cann_ops
        import sys
        module = torch.export.load(f"{sys.argv[1]}/model.pt2").module()
        for x, expected in torch.load(f"{sys.argv[1]}/calls.pt"):
            torch.testing.assert_close(module(x), expected)
            print("ok")
    """
    assert run_python(code, tmp_path, after=COMPILER).stdout.split() == ["ok"] * len(inputs)


def test_shapes_match_native_slices_in_export():
    class Difference(torch.nn.Module):
        def forward(self, x):
            return slice_v2(x, [1], [MAX]) - x[:-1], sliced(x)[::2] + x[::2]

    rows = torch.export.Dim("rows", min=4, max=99)
    program = torch.export.export(Difference(), (torch.rand(9),), dynamic_shapes=[(rows,)])
    x = torch.rand(14)
    torch.testing.assert_close(program.module()(x), Difference()(x))


@pytest.mark.exhaustive
def test_aot_inductor(tmp_path):
    package = torch._inductor.aoti_compile_and_package(
        exported(), package_path=str(tmp_path / "model.pt2")
    )
    model = torch._inductor.aoti_load_package(package)
    for rows in ROW_COUNTS:
        x = torch.rand(rows, 5)
        torch.testing.assert_close(model(x), Model()(x))
