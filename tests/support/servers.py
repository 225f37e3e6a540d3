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
    if problem:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)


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
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.shutdown()


def conda_program(package, program):
    """Return a program on the PATH, or else install its conda-forge package into the cache."""
    prefix = None if (found := shutil.which(program)) else conda_prefix(package)
    require(not (found or prefix) and f"needs {program}, or micromamba to install it")
    return found or prefix / "bin" / program


@contextmanager
def s3_server(folder):
    """Run SeaweedFS on loopback, and yield a function from a prefix to its URI."""
    ports = {
        f"{part}.port{suffix}": free_port() for part in ("master", "volume", "filer", "s3") for suffix in ("", ".grpc")
    }
    options = ports | {
        "ip": "127.0.0.1",
        "dir": folder,
        "s3.port.iceberg": 0,
        "master.volumeSizeLimitMB": 64,
        "master.telemetry": "false",
        "volume.max": 30,
    }
    command = [
        conda_program("seaweedfs", "weed"),
        "server",
        "-s3",
        *(f"-{name}={value}" for name, value in options.items()),
    ]
    environment = os.environ | {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}
    endpoint = f"127.0.0.1:{ports['s3.port']}"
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

    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            wait_for(has_bucket, 90, 0.5)
            yield (
                lambda prefix: (
                    f"s3://key:secret@bucket/{prefix}?endpoint_override={endpoint}&scheme=http&region=us-east-1"
                )
            )
        finally:
            server.kill()
