"""Child processes that do not each spend seconds on importing torch."""

import atexit
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

# Variables that make no difference to `import torch`, so that a fork may set them afterwards.
READ_LATER = re.compile(
    "TORCH_CANN_OPS_(CACHE|DEVICES|EXCLUDE|SUMMARY)|CXX|MAX_JOBS|PYTEST_CURRENT_TEST|PATH"
    "|FAKE_CANN_SOC|TASK_QUEUE_ENABLE|GLOO_SOCKET_IFNAME"
    + "|TORCH_CANN_OPS_ENABLE"
    * (os.environ.get("TORCH_DEVICE_BACKEND_AUTOLOAD") == "0")
)
_one_at_a_time = threading.Lock()


def _read_at_the_start(env):
    return frozenset(item for item in env.items() if not READ_LATER.fullmatch(item[0]))


def can_run(command, env):
    """Whether a fork sees what a new interpreter would, once that has imported torch."""
    return (
        sys.platform == "linux"
        and command[0] == sys.executable
        and (command[1] in ("-c", "-m") or command[1].endswith(".py"))
        and _read_at_the_start(env) == _read_at_the_start(os.environ)
    )


_servers = {}


@atexit.register
def _stop():
    while _servers:
        _servers.popitem()[1].communicate()


def _server(variables, module):
    if (variables, module) not in _servers:
        _servers[variables, module] = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("fork_server.py"), module],
            env=dict(variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
    return _servers[variables, module]


def run(command, module, env, cwd, timeout):
    """As subprocess.run, with the output captured as text. SIGALRM ends a fork that is late."""
    with _one_at_a_time, tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        for path in outputs:
            path.touch()
        request = {
            "arguments": command[1:],
            "variables": {name: env[name] for name in env if READ_LATER.fullmatch(name)},
            "cwd": os.path.abspath(cwd),
            "streams": [os.devnull, *map(str, outputs)],
            "timeout": timeout,
        }
        server = _server(_read_at_the_start(env), module)
        print(json.dumps(request), file=server.stdin, flush=True)
        status = int(server.stdout.readline())
        return subprocess.CompletedProcess(command, status, *map(Path.read_text, outputs))
