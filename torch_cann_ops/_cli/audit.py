"""Audits a script."""

from __future__ import annotations

import argparse
import json
import runpy
import sys
import traceback
from pathlib import Path

from torch_cann_ops._audit.watch import audit
from torch_cann_ops._chip.names import resolve_soc
from torch_cann_ops._chip.routes import REFUSED


def _run_as_main(script: Path, arguments: list[str]) -> int:
    """As ``python script arguments...`` would, and gives its exit status."""
    sys.argv = [str(script), *arguments]
    sys.path[0] = str(script.resolve().parent)
    try:
        runpy.run_path(str(script.absolute()), run_name="__main__")
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException:  # noqa: BLE001  (an interrupted training run still gets its report)
        traceback.print_exc()
        return 1
    return 0


def run(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    """Returns the script's status if it failed, else 1 if anything is refused, else 0."""
    output = options.json and options.json.absolute()  # the script may change the folder
    if not options.script.is_file():
        parser.error(f"script must be a file, but got {str(options.script)!r}")
    if output and (output.is_dir() or not output.parent.is_dir()):
        parser.error(f"--json must name a file in a folder that exists, but got {str(output)!r}")
    try:
        soc = resolve_soc(options.soc)
    except ValueError as error:
        parser.error(f"--{error}")
    stdout = sys.stdout
    with audit(soc) as report:
        status = _run_as_main(options.script, options.arguments)
    print(report, file=stdout)
    if output:
        output.write_text(json.dumps(report.as_dict(), indent=1) + "\n")
    return status or int(any(finding.verdict == REFUSED for finding in report.findings))
