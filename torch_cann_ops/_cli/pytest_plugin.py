"""Fails the test that makes a refused call. _torch_cann_ops_pytest.py has the flags."""

from __future__ import annotations

import dataclasses
from collections.abc import Generator
from typing import Any

import pytest

from torch_cann_ops import audit, pretend_npu
from torch_cann_ops._chip.names import resolve_soc
from torch_cann_ops._chip.routes import REFUSED
from torch_cann_ops._report.ignore import checked
from torch_cann_ops._report.words import count


def _patterns(*given: Any, ignore: Any = (), reason: str = "") -> list[str]:
    """A marker's, in any form that `audit` takes. None at all excuse everything."""
    return [pattern for each in (*given, ignore) for pattern in checked(each)]


class Auditor:
    """Each test has an audit of its own."""

    def __init__(self, soc: str | None, pretends: bool) -> None:
        try:
            self._soc = resolve_soc(soc)
        except ValueError as error:
            raise pytest.UsageError(f"--cann-{error}") from None
        self._judged = self._not_judged = 0
        self._pretends = pretends
        if pretends:
            pretend_npu(self._soc)

    def _audited(self, item: pytest.Item) -> Generator[None]:
        excuses = [_patterns(*m.args, **m.kwargs) for m in item.iter_markers("cann_allow")]
        with audit(self._soc, [pattern for each in excuses for pattern in each]) as report:
            yield
        item.user_properties.append(("cann_calls", [report.judged, report.not_judged]))
        refusals = [f for f in report.findings if f.verdict == REFUSED]
        if refusals and all(excuses):
            told = dataclasses.replace(report, findings=refusals, syncs=[], cautions=[])
            pytest.fail(f"{told}\n@pytest.mark.cann_allow excuses this test.", pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        """With no device to tell them apart, a fixture's calls are taken for the host's."""
        if self._pretends:
            yield from self._audited(item)
        else:
            yield

    pytest_runtest_setup = pytest_runtest_teardown

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        yield from self._audited(item)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """The counts travel in the reports, since the tests may run in other processes."""
        for name, counts in report.user_properties if report.when == "teardown" else ():
            if name == "cann_calls" and isinstance(counts, list):
                self._judged += counts[0]
                self._not_judged += counts[1]

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        told = f"Judged {count(self._judged, 'call')}. Not judged: {self._not_judged:,}."
        told += " So nothing can be said." * (not self._judged)
        terminalreporter.write_line(f"torch_cann_ops, for {self._soc}: {told}")
