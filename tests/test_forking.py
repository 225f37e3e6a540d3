"""The fork server, on which most tests of commands rest."""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

from benchmarks.launch import run_to_end
from tests.support.forking import TRAINING_MODULES, launch_forked

SCRIPT = """
import os, signal, sys
print(os.environ["GREETING"], os.getcwd(), *sys.argv[1:], sys.stdin.read(), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_forked_process_has_its_own_environment_folder_streams_and_status(tmp_path):
    Path("script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", "argument"]
    done = run_to_end(launch_forked, command, os.environ | {"GREETING": "hello"}, tmp_path, "input")
    assert done.stdout == f"hello {tmp_path} argument input\n"
    assert done.returncode == -signal.SIGKILL


def test_every_preloaded_module_exists():
    """The server skips one that was moved, which would only make the tests slower."""
    assert [module for module in TRAINING_MODULES if not find_spec(module)] == []
