"""Imports a module once, then acts as `python ARGUMENTS` in a fork for each line that it reads.

Run as a script, so that a fork finds nothing imported of the tests or of the product.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import sys
import types
from pathlib import Path


def serve():
    """Answers each request with an exit status. It returns only in a fork, with the request."""
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # so that nothing that torch prints is taken for an answer
        gc.disable()
        importlib.import_module(sys.argv[1])
        sys.stdout.flush()
        gc.freeze()  # a collection in a fork would copy every page
        gc.enable()
        for line in sys.stdin:
            if (child := os.fork()) == 0:
                return json.loads(line)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=answers, flush=True)
    os._exit(0)


def become(arguments, variables, cwd, streams, timeout):
    signal.alarm(timeout)
    for number, path in enumerate(streams):
        with open(path, "r+") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.update(variables)
    importlib.invalidate_caches()
    sys.orig_argv = [sys.executable, *arguments]
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    if arguments[0] == "-m":
        sys.argv, sys.path[:0] = ["-m", *arguments[2:]], [os.getcwd()]
        runpy._run_module_as_main(arguments[1])  # as the interpreter does
    elif arguments[0] == "-c":
        sys.argv, sys.path[:0] = ["-c", *arguments[2:]], [""]
        exec(compile(arguments[1], "<string>", "exec"), vars(main))
    else:
        path = main.__file__ = os.path.abspath(arguments[0])
        sys.argv, sys.path[:0] = arguments, [os.path.dirname(path)]
        exec(compile(Path(path).read_bytes(), path, "exec"), vars(main))


if __name__ == "__main__":
    del sys.path[0]
    become(**serve())
