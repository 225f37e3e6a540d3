import os
import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pyarrow.fs import S3FileSystem

from benchmarks.programs import conda_prefix
from benchmarks.rig import wait_for
from deploy.kafka.broker import free_port


def require(problem):
    """Skip where a server cannot run, except in CI, which must run everything."""
    if not problem:
        return
    if os.environ.get("CI"):
        pytest.fail(problem)
    pytest.skip(problem)


@contextmanager
def http_server(respond, tls=None):
    """Serve `respond(request) -> (status, body)` on loopback, and yield the URL."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = respond(self)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PUT = answer  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        scheme = "http"
        if tls:
            scheme = "https"
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        yield f"{scheme}://127.0.0.1:{server.server_port}"
        server.shutdown()


def conda_program(package, program):
    """Return a program on the PATH, or else install its conda-forge package into the cache."""
    on_path = shutil.which(program)
    if on_path:
        return on_path
    prefix = conda_prefix(package)
    if prefix is None:
        require(f"needs {program}, or micromamba to install it")
    return prefix / "bin" / program


def _seaweedfs_command(folder, s3_port):
    options = {
        "ip": "127.0.0.1",
        "dir": folder,
        "s3.port": s3_port,
        "s3.port.grpc": free_port(),
        "s3.port.iceberg": 0,
        "master.volumeSizeLimitMB": 64,
        "master.telemetry": "false",
        "volume.max": 30,
    }
    for service in ("master", "volume", "filer"):
        options[f"{service}.port"] = free_port()
        options[f"{service}.port.grpc"] = free_port()
    flags = [f"-{name}={value}" for name, value in options.items()]
    return [conda_program("seaweedfs", "weed"), "server", "-s3", *flags]


@contextmanager
def s3_server(folder):
    """Run SeaweedFS on loopback, and yield a function from a prefix to its URI."""
    port = free_port()
    command = _seaweedfs_command(folder, port)
    environment = os.environ | {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}
    endpoint = f"127.0.0.1:{port}"
    # With a login and a region, the client asks no other service for them.
    s3 = S3FileSystem(
        access_key="key",
        secret_key="secret",
        region="us-east-1",
        endpoint_override=endpoint,
        scheme="http",
        allow_bucket_creation=True,
    )

    def has_bucket():
        with suppress(OSError):
            s3.create_dir("bucket/ready")
            return True

    def uri_of(prefix):
        return f"s3://key:secret@bucket/{prefix}?endpoint_override={endpoint}&scheme=http&region=us-east-1"

    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            wait_for(has_bucket, 90, 0.5)
            # SeaweedFS now and then deletes its folder of uploads if that looks empty, and with it one just begun.
            with s3.open_output_stream("bucket/ready/unfinished"):
                yield uri_of
        finally:
            server.kill()
