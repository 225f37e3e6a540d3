import fcntl
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pyarrow.fs import S3FileSystem

from benchmarks.rig import wait_for
from deploy.kafka.broker import cache_folder, free_port


def require(problem):
    """Skip where a server cannot run, except in CI, which must run everything."""
    if problem:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)


@contextmanager
def http_server(respond):
    """Serve `respond(request) -> (status, body)` on loopback, and yield the URL."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = respond(self)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = answer  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def conda_program(package, program):
    """Return a program on the PATH, or else install its conda-forge package into the cache."""
    prefix = cache_folder() / package
    if not (found := shutil.which(program) or shutil.which(program, path=prefix / "bin")):
        require(not shutil.which("micromamba") and f"needs {program}, or micromamba to install it")
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with prefix.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (prefix / "bin" / program).exists():
                subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package], check=True)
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
