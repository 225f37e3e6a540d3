"""Finds or installs the programs that tests and benchmarks run, and starts OpenSearch."""

import fcntl
import json
import os
import shutil
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.rig import as_bytes, wait_for
from deploy.kafka.broker import QUICK_JVM_OPTIONS, cache_folder, free_port

_NOBODY = 65534
_START_SECONDS = 240
_QUICK_START_OPTIONS = " ".join(["-XX:-AlwaysPreTouch", *QUICK_JVM_OPTIONS])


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
    if prefix is None:
        return None
    config = next(prefix.rglob("config.cfg"))
    return str(config.parent)


def ask(url: str, method: str = "GET", body: object = None) -> Any:
    """Make an HTTP request with a body of bytes or JSON, and return the JSON of the response."""
    request = urllib.request.Request(url, as_bytes(body), {"Content-Type": "application/json"}, method=method)
    with urllib.request.urlopen(request, timeout=120) as response:
        return json.load(response)


def add_documents(index_url: str, documents: dict[str, Any]) -> None:
    lines = []
    for document_id, document in documents.items():
        lines.append(json.dumps({"index": {"_id": document_id}}) + "\n")
        lines.append(json.dumps(document) + "\n")
    response = ask(f"{index_url}/_bulk?refresh", "POST", "".join(lines).encode())
    if response["errors"]:
        raise RuntimeError("the index refused a document")


def opensearch_pid(url: str) -> int:
    """Return the process id of a server that `opensearch_server` started."""
    (node,) = ask(f"{url}/_nodes/process")["nodes"].values()
    return int(node["process"]["id"])


@contextmanager
def opensearch_server(prefix: Path, *, is_short_lived: bool = False) -> Iterator[str]:
    """Run one node on loopback, and yield its URL. A short-lived one gives up peak speed to start quickly."""
    # It refuses to run as root, and another user may not be able to read the cache.
    user = _NOBODY if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        home = _copy_opensearch(prefix, folder, user)
        libraries = prefix / "lib"
        if user:
            libraries = shutil.copytree(libraries, folder / "lib", symlinks=True, copy_function=_link_or_copy)
        environment = {
            "PATH": os.defpath,
            "OPENSEARCH_JAVA_HOME": str(libraries / "jvm"),
            "OPENSEARCH_TMPDIR": temporary,
        }
        if is_short_lived:
            environment["OPENSEARCH_JAVA_OPTS"] = _QUICK_START_OPTIONS

        port = free_port()
        url = f"http://127.0.0.1:{port}"
        command = _opensearch_command(home, port)
        log_path = folder / "log"
        with (
            log_path.open("wb") as log,
            subprocess.Popen(command, cwd=home, env=environment, user=user, stdout=log, stderr=log) as server,
        ):
            try:
                wait_for(lambda: _is_up(server, url, log_path), _START_SECONDS, 0.25)
                yield url
            finally:
                server.kill()


def _copy_opensearch(prefix: Path, folder: Path, user: int | None) -> Path:
    """Return a copy of the installation, which the server writes to."""
    home = folder / "opensearch"
    shutil.copytree(prefix / "libexec" / "opensearch", home)
    (home / "plugins").mkdir(exist_ok=True)
    if user:
        for path in (folder, home, *home.rglob("*")):
            os.chown(path, user, -1)
    return home


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _opensearch_command(home: Path, port: int) -> list[str]:
    settings = {
        "discovery.type": "single-node",
        "network.host": "127.0.0.1",
        "http.port": port,
        "transport.port": free_port(),
        "cluster.routing.allocation.disk.threshold_enabled": "false",
    }
    options = [f"-E{key}={value}" for key, value in settings.items()]
    return [str(home / "bin" / "opensearch"), *options]


def _is_up(server: subprocess.Popen[bytes], url: str, log_path: Path) -> bool:
    if server.poll() is not None:
        raise RuntimeError(f"OpenSearch did not start:\n{log_path.read_text()[-4000:]}")
    try:
        ask(f"{url}/_cluster/health?wait_for_status=yellow")
    except OSError:
        return False
    return True
