"""The tests run in two processes, because torch_npu patches torch widely.

`pytest` runs those that need no NPU. `python -m tests.fake_cann pytest` runs tests/npu, and again
every test that takes a `device`, through torch_npu on the stand-in.
"""

import gc
import os
import signal
import sys
import uuid
from pathlib import Path

import hypothesis
import pytest

from tests import fake_cann

os.environ.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")
# Inductor's cached graphs would outlive a change to a lowering, so each run gives them a new key.
# Its binaries are named by their source and flags, and serve the next run too.
os.environ["TORCH_COMPILE_CACHE_KEY_TAG"] = uuid.uuid4().hex
# Otherwise each process spends seconds on trying the compiler, and each idle thread spins.
os.environ |= {"TORCHINDUCTOR_VEC_ISA_OK": "1", "OMP_WAIT_POLICY": "passive"}
ROOT = Path(__file__).parents[1]
os.environ["PYTHONPATH"] = str(ROOT)  # for children, where the checkout is not installed
gc.set_threshold(100_000)  # tracing makes objects by the million
# A shell's background job ignores SIGINT, and so would the children that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)

import torch  # noqa: E402

os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(ROOT / "build" / f"inductor-{torch.__version__}")

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")

NPU_TESTS, RULES_TESTS = Path(__file__).parent / "npu", Path(__file__).parent / "rules"
CHOSEN_IDS = pytest.StashKey()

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


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests")
    parser.addoption("--all", action="store_true", help="add installs, sanitizers and long sweeps")


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session):
    """pytest stops at an id that it cannot find, but that test may belong to the other process."""
    config = session.config
    chosen = [argument.partition("::") for argument in config.args]
    config.stash[CHOSEN_IDS] = [(Path(path).resolve(), name) for path, _, name in chosen]
    config.args[:] = dict.fromkeys(path for path, _, _ in chosen)


def pytest_make_collect_report(collector):
    # The rules' tests define torch_npu's ops for themselves.
    if collector.path.parent == (RULES_TESTS if fake_cann.ACTIVE else NPU_TESTS):
        return pytest.CollectReport(collector.nodeid, "passed", None, [])
    return None


def pytest_collection_modifyitems(config, items):
    def runs_here(item):
        named = any(
            item.path.is_relative_to(path) and name in ("", item.name, item.originalname)
            for path, name in config.stash[CHOSEN_IDS]
        )
        for_npu = "device" in item.fixturenames or item.path.parent == NPU_TESTS
        too_slow = any(map(item.get_closest_marker, left_out))
        return named and not too_slow and (for_npu or not fake_cann.ACTIVE)

    # Whoever names a file or a test means it.
    is_chosen = config.option.keyword or any(path.is_file() for path, _ in config.stash[CHOSEN_IDS])
    left_out = [] if config.getoption("all") or is_chosen else ["exhaustive"]
    if config.getoption("quick"):
        left_out = ["slow", "exhaustive"]
    items[:] = filter(runs_here, items)


def pytest_collection_finish():
    # Each full collection would walk all that has been imported, and pytest ends with several.
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI, a skipped test is a failure: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _fresh_state():
    if "torch._dynamo" in sys.modules:  # which takes a second to import
        torch.compiler.reset()
    torch.default_generator.manual_seed(0)
