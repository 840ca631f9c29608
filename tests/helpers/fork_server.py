"""Imports torch once, then acts as `python ARGUMENTS` in a fork for each line that it reads.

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


def serve():
    """Answers each request with an exit status. It returns only in a fork, with the request."""
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # so that nothing that torch prints is taken for an answer
        importlib.import_module("torch")
        sys.stdout.flush()
        gc.freeze()  # a collection in a fork would copy every page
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
    option, program, *rest = arguments
    sys.argv = [option, *rest]
    sys.path.insert(0, "" if option == "-c" else os.getcwd())
    if option == "-c":
        exec(compile(program, "<string>", "exec"), vars(main))
    else:
        runpy._run_module_as_main(program)  # as the interpreter does


if __name__ == "__main__":
    del sys.path[0]
    become(**serve())
