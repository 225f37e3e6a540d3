"""A server that imports the libraries once, and forks a process for each request. `forking.py` is its client.

Run as `python -m tests.support.fork_server LISTENER_FD OWNER_PID MODULE...`. It ends when its owner does.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress

OWNER_CHECK_SECONDS = 1
STANDARD_STREAMS = 3


def serve(listener, owner_pid):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener.settimeout(OWNER_CHECK_SECONDS)
    while is_alive(owner_pid):
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            continue
        if os.fork() == 0:
            try:
                listener.close()
                supervise(connection)
            finally:
                os._exit(0)
        connection.close()


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def supervise(connection):
    """Start the requested process, and send the client its pid and later its exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _, streams, _, _ = socket.recv_fds(connection, 1, STANDARD_STREAMS)
    with connection.makefile() as lines:
        request = json.loads(lines.readline())
    pid = os.fork()
    if pid == 0:
        connection.close()
        take_streams(streams)
        exit_like_python(run(**request))
    for stream in streams:
        os.close(stream)
    connection.sendall(f"{pid}\n".encode())
    _, status = os.waitpid(pid, 0)
    connection.sendall(f"{os.waitstatus_to_exitcode(status)}\n".encode())


def take_streams(streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # The old objects remember what sort of file they were opened on.
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)


def run(command, environment, folder):
    """Do what `python -m MODULE ...` or `python SCRIPT ...` would, and return the exit status."""
    try:
        os.chdir(folder)
        take_environment(environment)
        sys.orig_argv = command
        if command[1] == "-m":
            sys.argv = command[2:]
            runpy.run_module(command[2], run_name="__main__", alter_sys=True)
        else:
            sys.argv = command[1:]
            runpy.run_path(command[1], run_name="__main__")
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def take_environment(environment):
    set_on_import = {name: value for name, value in os.environ.items() if name.endswith("_DISABLE_TELEMETRY")}
    os.environ.clear()
    os.environ.update(environment | set_on_import)
    time.tzset()
    tempfile.tempdir = None


def exit_like_python(status):
    """Native libraries' destructors are left out: they would wait for threads that stayed behind in the server."""
    try:
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


def main():
    listener_fd, owner_pid, *modules = sys.argv[1:]
    # An installed `subtone` cannot import from the checkout's root.
    del sys.path[0]
    for module in modules:
        # A process that needs a broken module will say so itself.
        with suppress(Exception):
            importlib.import_module(module)
    # A collection in a child would touch, and so copy, every object of the server.
    gc.freeze()
    with suppress(KeyboardInterrupt):
        serve(socket.socket(fileno=int(listener_fd)), int(owner_pid))
    os._exit(0)


if __name__ == "__main__":
    main()
