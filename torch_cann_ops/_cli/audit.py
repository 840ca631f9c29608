"""Audits a program: starts it as plain Python would, and merges what its processes wrote."""

from __future__ import annotations

import argparse
import dataclasses
import importlib.util
import os
import re
import shutil
import signal
import sys
import sysconfig
import tempfile
from pathlib import Path

import torch

from torch_cann_ops import _dry_run
from torch_cann_ops._audit import process, startup
from torch_cann_ops._audit.run import end_the_ranks, report_of_the_run
from torch_cann_ops._chip.names import resolve_soc
from torch_cann_ops._cli import outputs
from torch_cann_ops._cli.child import die_of, having_run, python_like_this
from torch_cann_ops._dry_run.files import clear_up
from torch_cann_ops._native import libraries, store
from torch_cann_ops._native.errors import BuildError
from torch_cann_ops._pretend.ranks import environment_of
from torch_cann_ops._report import failures, ignore
from torch_cann_ops._report.baseline import against
from torch_cann_ops._report.report import Report

_WANTS_AN_NPU = re.compile(r"\b(torch_npu|is_npu|npu|libhccl|libascendcl)\b", re.IGNORECASE)
_HINT = "This program wants an NPU. To run it here all the same, add --pretend-npu after `audit`."
_ALONE = (
    "--ranks plays one rank, so what only the others hold never arrived. If the program ended for "
    "that, play all with --dry-run torchrun."
)


def _program(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[str]:
    """The arguments for Python, or a console script's path and its arguments."""
    program: list[str] = options.program
    program = program[1:] if program[:1] == ["--"] else program
    if options.module is not None:
        program = [*options.module, *program]
    if not program:
        parser.error("audit needs a script, or -m and a module")
    if options.module is None and not Path(program[0]).is_file():
        folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        if command := shutil.which(program[0], path=folders):
            return [os.path.abspath(command), *program[1:]]
        parser.error(f"script must be a file or a command, but got {program[0]!r}")
    package = program[0].partition(".")[0]
    if options.module is not None and not (package and importlib.util.find_spec(package)):
        parser.error(f"-m must name a module that can be imported, but got {program[0]!r}")
    return ["--" if options.module is None else "-m", *program]


def _rehearsal(parser: argparse.ArgumentParser, options: argparse.Namespace) -> dict[str, str]:
    """The variables for the flags of a rehearsal, each of which implies those that it needs."""
    options.dry_run |= bool(options.ranks)
    options.pretend_npu |= options.dry_run or bool(options.memory)
    if options.rank is not None and options.rank not in range(options.ranks or 0):
        parser.error(f"--rank must be at least 0 and below --ranks, but got {options.rank}")
    given = {
        process.MEMORY: options.memory,
        process.STEPS: options.steps,
        process.ALONE: options.ranks,
    }
    variables = {name: str(value) for name, value in given.items() if value}
    return variables | (environment_of(options.rank or 0, options.ranks) if options.ranks else {})


def _command(
    program: list[str], blank: Report, folder: str, rehearsal: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    variables = {process.FOLDER: folder, process.SOC: blank.soc, **rehearsal}
    variables |= {_dry_run.FOLDER: folder} if blank.dry_run else {}
    variables[process.TORCH] = os.path.realpath(torch.__file__)
    if blank.on_npu:
        variables[process.PRETEND] = "1"
        if importlib.util.find_spec("torch_npu"):  # or torch would import the real one
            variables["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
    command, environment = python_like_this(program, variables)
    if not blank.on_npu:
        environment.pop(process.PRETEND, None)  # of an audit around this one
    if program[0] not in ("--", "-m"):
        command = program  # it may look for others, such as torchrun, by their names
        environment["PATH"] = os.pathsep.join([os.path.dirname(program[0]), *os.get_exec_path()])
    folders = [*startup.__path__, environment.get("PYTHONPATH")]
    return command, environment | {"PYTHONPATH": os.pathsep.join(filter(None, folders))}


def _blank(options: argparse.Namespace) -> Report:
    ending = f"--steps {options.steps} ends the job there, and what follows is not seen."
    ending += " Memory mostly peaks in the second step." * (options.steps == 1)
    return Report(
        resolve_soc(options.soc),
        on_npu=options.pretend_npu,
        dry_run=options.dry_run,
        remarks=[ending] * bool(options.steps),
        folder=os.getcwd(),
    )


def _hint_at_the_flag(failure: Path) -> None:
    if failure.exists() and _WANTS_AN_NPU.search(failure.read_text("utf-8")):
        print(_HINT, file=sys.stderr)


def run(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    """Returns the program's status if it failed, else 1 if the report fails a CI, else 0."""
    rehearsal = _rehearsal(parser, options)
    try:
        paths, blank = outputs.checked(options), _blank(options)
        patterns = ignore.checked(options.ignore)
        fail_on = [word for text in options.fail_on or [] for word in failures.words_in(text)]
        baseline = options.baseline and outputs.read_baseline(options.baseline)
    except ValueError as error:
        parser.error(f"--{str(error).removeprefix('audit: ')}")
    renews = baseline and options.json and options.json.resolve() == options.baseline.resolve()
    program = _program(parser, options)
    try:
        if options.pretend_npu:
            store.find_or_build(libraries.pretend())
    except BuildError as error:
        parser.exit(2, f"{error}\n")
    if options.dry_run:
        print(_dry_run.NOTICE, file=sys.stderr)
    with (
        tempfile.TemporaryDirectory(prefix="torch_cann_ops-", ignore_cleanup_errors=True) as name,
        having_run(*_command(program, blank, name, rehearsal)) as child,
    ):
        folder, status = Path(name), child.returncode
        if status and not options.pretend_npu:
            _hint_at_the_flag(folder / f"{child.pid}.error")
        end_the_ranks(folder, child.pid, status)
        clear_up(folder)
        report = report_of_the_run(blank, patterns, folder, child.pid, status)
        report.remarks += [_ALONE] * bool(options.ranks and status)
        if baseline:
            baseline = dataclasses.replace(baseline, ignore=patterns)
            report = against(report, baseline, str(options.baseline))
        failed = [
            *failures.failures_of(report, fail_on, baseline.not_judged_by_op if baseline else ())
        ]
        why = f"\nThis fails for {', '.join(failed)}." * bool(failed and (fail_on or baseline))
        if renews and not report.complete:
            del paths["json"]
            why += "\nThe baseline is left as it was, since this report is incomplete."
        outputs.show(report.as_text(options.all) + why)
        are_written = outputs.write(paths, report)
    status = 1 if status == -signal.SIGINT else status or bool(failed) or 2 * (not are_written)
    return die_of(-status) if status < 0 else int(status)
