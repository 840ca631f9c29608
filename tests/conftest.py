"""The tests run in two processes, because torch_npu patches torch widely.

`pytest` runs those that need no NPU. `python -m tests.fake_cann pytest` runs tests/npu, and again
every test that takes a `device`, through torch_npu on the stand-in.
"""

import os
import tempfile

import hypothesis
import pytest

from tests import fake_cann

os.environ.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")
# Inductor's disk cache would outlive a change to a kernel or a lowering.
_inductor_cache = tempfile.TemporaryDirectory(prefix="inductor-")
os.environ["TORCHINDUCTOR_CACHE_DIR"] = _inductor_cache.name

import torch  # noqa: E402

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")

collect_ignore = [] if fake_cann.ACTIVE else ["npu"]

if fake_cann.ACTIVE:
    # Printing an NPU tensor, as a failure report does, needs operators that the stand-in lacks.
    torch.Tensor.__repr__ = lambda self, **_: f"<{self.device} {self.dtype} {tuple(self.shape)}>"


def pytest_report_header():
    if fake_cann.ACTIVE:
        return "NPU tests, through torch_npu on the stand-in for CANN"
    return "CPU tests; for the NPU tests: python -m tests.fake_cann pytest"


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", ["npu" if fake_cann.ACTIVE else "cpu"], scope="session")


def pytest_collection_modifyitems(items):
    if fake_cann.ACTIVE:
        items[:] = [i for i in items if "device" in i.fixturenames or i.path.parent.name == "npu"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI, a skipped test is a failure: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _fresh_state():
    torch.compiler.reset()
    torch.default_generator.manual_seed(0)
