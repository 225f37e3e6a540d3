"""Starts `subtone` by forking it from a server that has imported its libraries already.

Importing takes a second for a role and ten for training, and the tests start hundreds of processes. A forked process
is a real one, with its own pid, environment, folder and streams. It shares the server's hash seed and memory pages,
so a test of start-up, imports or memory must start a fresh interpreter. So does every test on macOS, whose system
libraries do not survive a fork, or with TESTS_FORK=0.
"""

import fcntl
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.launch import launch_fresh
from benchmarks.rig import Rig

ROOT = Path(__file__).parents[2]
SERVERS_VARIABLE = "TESTS_FORK_SERVERS"
TRAINING_COMMANDS = {"train", "evaluate", "rebuild"}

# Subtone comes first, since it turns the libraries' telemetry off.
SERVING_MODULES = [
    "subtone_workers.cli.main",
    "subtone_workers.api",
    "subtone_workers.runtime.process",
    "subtone_workers.roles.label.worker",
    "subtone_workers.roles.archive.role",
    "subtone_workers.roles.monitor.role",
    "subtone_workers.roles.index.role",
    "subtone_workers.roles.serve.process",
    "subtone_workers.runtime.kafka.admin",
    "subtone_schemas.loading",
    "rich.console",
    "rich.table",
]
TRAINING_MODULES = [
    *SERVING_MODULES,
    "subtone_training.release.train",
    "subtone_training.release.rebuild.run",
    "subtone_training.recipes.distill",
    "subtone_training.recipes.linear",
    "subtone_training.recipes.structure",
    # torch's optimizers import it on their first use.
    "torch._dynamo",
    "spacy",
]
PRELOADED_MODULES = {"serving": SERVING_MODULES, "training": TRAINING_MODULES}


@contextmanager
def fork_servers():
    """Let this process and its xdist workers share fork servers, each of which starts when it is first needed."""
    if sys.platform != "linux" or os.environ.get("TESTS_FORK") == "0":
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "owner").write_text(str(os.getpid()))
        os.environ[SERVERS_VARIABLE] = folder
        yield


def launch_forked(command, environment, folder, streams):
    """Start a Python command line. This is a `benchmarks.launch.Launcher`."""
    if SERVERS_VARIABLE not in os.environ or command[0] != sys.executable:
        return launch_fresh(command, environment, folder, streams)
    server = "training" if TRAINING_COMMANDS.intersection(command) else "serving"
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(_server_address(server)))
    socket.send_fds(connection, [b"\0"], [stream.fileno() for stream in streams])
    request = {"command": list(command), "environment": dict(environment), "folder": str(folder)}
    connection.sendall(json.dumps(request, default=str).encode() + b"\n")
    return ForkedProcess(command, connection)


def _server_address(server):
    address = Path(os.environ[SERVERS_VARIABLE], server)
    with address.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not address.exists():
            _start_server(address, PRELOADED_MODULES[server])
    return address


def _start_server(address, modules):
    """Clients can connect at once, and wait in the socket's backlog while the server imports."""
    owner_pid = address.with_name("owner").read_text()
    with socket.create_server(str(address), family=socket.AF_UNIX) as listener:
        subprocess.Popen(
            [sys.executable, "-m", "tests.support.fork_server", str(listener.fileno()), owner_pid, *modules],
            cwd=ROOT,
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )


class ForkedProcess:
    """The part of `subprocess.Popen` that tests use, for a child of the fork server."""

    def __init__(self, command, connection):
        self.args = command
        self.returncode = None
        self._connection = connection
        self.pid = self._read_number()

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            poller = select.poll()
            poller.register(self._connection, select.POLLIN)
            if not poller.poll(None if timeout is None else timeout * 1000):
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._read_number()
            self._connection.close()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _read_number(self):
        # Without a buffer, so that the next line stays in the socket for `wait` to see.
        with self._connection.makefile("rb", buffering=0) as lines:
            return int(lines.readline())


class ForkingRig(Rig):
    """A rig whose processes are forked. Set `launch` to `launch_fresh` for a test that needs new interpreters."""

    def __init__(self, address, folder):
        super().__init__(address, folder)
        self.launch = launch_forked
