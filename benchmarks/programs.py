"""Finds or installs the programs that tests and benchmarks run, and starts OpenSearch."""

import fcntl
import json
import os
import shutil
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from benchmarks.rig import wait_for
from deploy.kafka.broker import cache_folder, free_port

_NOBODY = 65534


def conda_prefix(package: str, *options: str) -> Path | None:
    """Return where this conda-forge package is installed in the cache, or None if there is no micromamba to do it."""
    prefix = cache_folder() / package
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not any(prefix.glob(f"conda-meta/{package}-*.json")):
            if not shutil.which("micromamba"):
                return None
            create = ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge"]
            subprocess.run([*create, *options, package], check=True)
    return prefix


def tagger_folder() -> str | None:
    """Return the folder of spaCy's small English pipeline."""
    prefix = conda_prefix("spacy-model-en_core_web_sm", "--no-deps")
    return str(next(prefix.rglob("config.cfg")).parent) if prefix else None


def ask(url: str, method: str = "GET", body: object = None) -> Any:
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    with urllib.request.urlopen(request, timeout=120) as response:
        return json.load(response)


def add_documents(index_url: str, documents: dict[str, Any]) -> None:
    lines = (f"{json.dumps({'index': {'_id': name}})}\n{json.dumps(each)}\n" for name, each in documents.items())
    if ask(f"{index_url}/_bulk?refresh", "POST", "".join(lines).encode())["errors"]:
        raise RuntimeError("the index refused a document")


def opensearch_pid(url: str) -> int:
    """Return the process id of a server that `opensearch_server` started."""
    (node,) = ask(f"{url}/_nodes/process")["nodes"].values()
    return int(node["process"]["id"])


@contextmanager
def opensearch_server(prefix: Path) -> Iterator[str]:
    """Run one node on loopback, and yield its URL."""
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        # It refuses to run as root, and another user may not be able to read the cache.
        user = _NOBODY if os.geteuid() == 0 else None
        home = shutil.copytree(prefix / "libexec" / "opensearch", folder / "opensearch")
        java = shutil.copytree(prefix / "lib", folder / "lib", symlinks=True) if user else prefix / "lib"
        (home / "plugins").mkdir(exist_ok=True)
        for path in (folder, home, *home.rglob("*")) if user else ():
            os.chown(path, _NOBODY, -1)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        command = [str(home / "bin" / "opensearch"), *(f"-E{key}={value}" for key, value in settings.items())]
        environment = {"PATH": os.defpath, "OPENSEARCH_JAVA_HOME": str(java / "jvm"), "OPENSEARCH_TMPDIR": name}
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen(command, cwd=home, env=environment, user=user, stdout=log, stderr=log) as server,
        ):

            def is_up() -> Any:
                if server.poll() is not None:
                    raise RuntimeError(f"OpenSearch did not start:\n{(folder / 'log').read_text()[-4000:]}")
                with suppress(OSError):
                    return ask(f"http://127.0.0.1:{port}/_cluster/health?wait_for_status=yellow")

            try:
                wait_for(is_up, 240, 0.5)
                yield f"http://127.0.0.1:{port}"
            finally:
                server.kill()
