"""One Apache Kafka node in KRaft mode, from Apache's own Maven artifact."""

import hashlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

_POM = Path(__file__).with_name("pom.xml")
_START_SECONDS = 120
_CLUSTER_ID = "c3VidG9uZS1sb2NhbC1rYQ"
_PORTS = range(10_000, 30_000)
# Starting quickly and leaving the processor to its clients matter more here than peak speed.
QUICK_JVM_OPTIONS = ("-XX:TieredStopAtLevel=1", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote")


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "subtone"
    return Path(os.environ.get("SUBTONE_CACHE", default))


def missing_tools() -> str | None:
    missing = [tool for tool in ("java", "mvn") if not shutil.which(tool)]
    if not missing:
        return None
    return f"Apache Kafka needs Java 17 and Maven; not found: {', '.join(missing)}"


def free_port() -> int:
    """Return a port below the range of outgoing connections, one of which could take it while a server restarts."""
    while True:
        port = secrets.choice(_PORTS)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def _classpath() -> str:
    """Return the class path of Kafka's jars, which Maven fetches into the cache on first use."""
    pom_hash = hashlib.sha256(_POM.read_bytes()).hexdigest()[:12]
    jars = cache_folder() / f"kafka-{pom_hash}"
    if not jars.exists():
        jars.parent.mkdir(parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=jars.parent))
        fetch = ["mvn", "-q", "-B", "-f", str(_POM), "dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
        subprocess.run(fetch, check=True)
        # Another process may have been quicker.
        with suppress(OSError):
            partial.rename(jars)
    return f"{jars}/*"


class LocalKafka:
    """A broker on loopback. `listeners` adds a port for each name, which `settings` must map to a protocol."""

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        settings: Mapping[str, object] | None = None,
        listeners: Sequence[str] = (),
        format_options: Sequence[str] = (),
    ) -> None:
        self.ports = {"PLAINTEXT": port or free_port()}
        for listener in ("CONTROLLER", *listeners):
            self.ports[listener] = free_port()
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        self._config = folder / "server.properties"
        self._log = folder / "server.log"
        self.data = folder / "data"
        self._format_options = format_options
        self._process: subprocess.Popen[bytes] | None = None
        self._write_config(settings or {})

    def _write_config(self, settings: Mapping[str, object]) -> None:
        addresses = ",".join(f"{name}://127.0.0.1:{number}" for name, number in self.ports.items())
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{self.ports['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "listeners": addresses,
            "advertised.listeners": addresses,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "log.dirs": self.data,
            "num.partitions": 4,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 2**24,
            **settings,
        }
        self._config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))

    def __enter__(self) -> Self:
        options = ["format", "-t", _CLUSTER_ID, "-c", str(self._config), *self._format_options]
        subprocess.run(
            self._java("kafka.tools.StorageTool", *options),
            check=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(kill=True)

    def start(self) -> None:
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(self._java("kafka.Kafka", str(self._config)), stdout=log, stderr=log)
        deadline = time.monotonic() + _START_SECONDS
        while b"Kafka Server started" not in self._log.read_bytes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop(kill=True)
                raise RuntimeError(f"Kafka did not start:\n{self._log.read_text()[-4000:]}")
            time.sleep(0.1)

    def stop(self, *, kill: bool = False) -> None:
        self.send_signal(signal.SIGKILL if kill else signal.SIGTERM)
        self.wait()

    def wait(self) -> None:
        if self._process:
            self._process.wait()

    def send_signal(self, number: int) -> None:
        if self._process:
            self._process.send_signal(number)

    def _java(self, *arguments: str) -> list[str]:
        return ["java", "-Xmx1g", "-XX:+UseSerialGC", *QUICK_JVM_OPTIONS, "-cp", _classpath(), *arguments]
