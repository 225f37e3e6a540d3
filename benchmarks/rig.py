"""Drives real worker processes on a real broker, with a client that shares no code with them."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, Self, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[attr-defined]
from prometheus_client.parser import text_string_to_metric_families

from deploy.kafka.broker import free_port
from subtone_schemas.settings import Topics, labeled_topic_key, raw_topic_key

T = TypeVar("T")
SUBTONE = (sys.executable, "-m", "subtone_workers")


def wait_for(condition: Callable[[], T | None], seconds: float = 60, pause: float = 0.05) -> T:
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not true after {seconds} s")
        time.sleep(pause)
    return outcome


def _patiently(ask: Callable[[], T], tries: int = 100) -> T:
    """A broker that has just restarted answers before it leads its partitions."""
    for _ in range(tries):
        with suppress(KafkaException):
            return ask()
        time.sleep(0.3)
    return ask()


class Streams(NamedTuple):
    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes]


# Starts a command, given its environment, working folder and streams.
Launcher = Callable[[Sequence[str], Mapping[str, str], Path, Streams], subprocess.Popen[bytes]]


def launch_fresh(
    command: Sequence[str], environment: Mapping[str, str], folder: Path, streams: Streams
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command, env=environment, cwd=folder, stdin=streams.stdin, stdout=streams.stdout, stderr=streams.stderr
    )


def run_to_end(
    launch: Launcher, command: Sequence[str], environment: Mapping[str, str], folder: Path, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    """Run a command with `stdin` piped in, and capture its output."""
    read_end, write_end = os.pipe()
    with (
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
        os.fdopen(write_end, "wb", buffering=0) as pipe,
    ):
        with os.fdopen(read_end, "rb") as piped_input:
            process = launch(command, environment, folder, Streams(piped_input, stdout, stderr))
        try:
            with suppress(BrokenPipeError):
                pipe.write(stdin.encode())
            pipe.close()
            status = process.wait()
        finally:
            process.kill()
        return subprocess.CompletedProcess(command, status, _text_of(stdout), _text_of(stderr))


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode().replace("\r\n", "\n")


class Process:
    """A running role, with its log and its HTTP port."""

    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], folder: Path, launch: Launcher = launch_fresh
    ) -> None:
        self.port = free_port()
        self._log = folder / f"{uuid.uuid4().hex}.log"
        environment = {**environment, "SUBTONE_METRICS_PORT": str(self.port)}
        with Path(os.devnull).open("rb") as no_input, self._log.open("wb") as log:
            self.popen = launch(command, environment, folder, Streams(no_input, log, log))

    @property
    def log(self) -> str:
        return self._log.read_text()

    def get(self, path: str) -> tuple[int, str]:
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=10) as response:
                return response.status, response.read().decode()
        except OSError as error:
            return getattr(error, "code", 0), ""

    def metric(self, name: str, **labels: str) -> list[float]:
        samples = (
            sample for family in text_string_to_metric_families(self.get("/metrics")[1]) for sample in family.samples
        )
        return [sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()]

    def running(self) -> Self:
        if self.popen.poll() is not None:
            raise RuntimeError(f"the process ended:\n{self.log}")
        return self

    def ready(self) -> Self:
        wait_for(lambda: self.running().get("/readyz")[0] == 200)
        return self

    def stop(self, *, kill: bool = False) -> int:
        (self.popen.kill if kill else self.popen.terminate)()
        return self.popen.wait(40)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.popen.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, field: str = "VmHWM") -> float:
        found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self.popen.pid}/status").read_text())
        return int(found[1]) / 1024 if found else 0


class RigTopics(Topics):
    """Also names the topics of the built-in kinds."""

    articles_raw: str = "articles.raw"
    articles_labeled: str = "articles.labeled"
    questions_raw: str = "questions.raw"
    questions_labeled: str = "questions.labeled"
    posts_raw: str = "posts.raw"
    posts_labeled: str = "posts.labeled"
    texts_raw: str = "texts.raw"
    texts_labeled: str = "texts.labeled"

    def raw(self, kind: str) -> str:
        return str(getattr(self, raw_topic_key(kind)))

    def labeled(self, kind: str) -> str:
        return str(getattr(self, labeled_topic_key(kind)))


class Rig:
    """Topics, a group and a home folder of its own, so that many can share a broker."""

    def __init__(self, address: str, folder: Path) -> None:
        self.folder, self.group = folder, f"rig-{uuid.uuid4().hex[:8]}"
        names = {key: f"{self.group}.{name}" for key, name in RigTopics().model_dump().items()}
        self.topics = RigTopics.model_validate(names)
        self.connection: dict[str, Any] = {"bootstrap.servers": address, "log_level": 0}
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("SUBTONE_")}
        self.environment |= {
            "SUBTONE_BROKER": address,
            "SUBTONE_HOME": str(folder / "home"),
            "SUBTONE_GROUP": self.group,
        }
        self.environment |= {f"SUBTONE_TOPICS__{key.upper()}": name for key, name in names.items()}
        self.admin = AdminClient(self.connection)
        self.launch: Launcher = launch_fresh
        self.processes: list[Process] = []
        self._watcher = self.consumer(self.group)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.stop(kill=True)
        self._watcher.close()

    def create(self, *topics: str, partitions: int = 4, config: Mapping[str, str] | None = None) -> None:
        for created in self.admin.create_topics(
            [NewTopic(topic, partitions, config=dict(config or {})) for topic in topics]
        ).values():
            created.result()
        wait_for(lambda: set(topics) <= self.admin.list_topics(timeout=10).topics.keys())

    def start(self, *arguments: str, program: Sequence[str] = SUBTONE, **environment: str) -> Process:
        process = Process([*program, *arguments], self.environment | environment, self.folder, self.launch)
        self.processes.append(process)
        return process

    def run(self, *arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
        return run_to_end(self.launch, [*SUBTONE, *arguments], self.environment | environment, self.folder)

    def producer(self, **options: Any) -> Producer:
        options = {name.replace("_", "."): value for name, value in options.items()}
        return Producer(
            self.connection | {"enable.idempotence": True, "message.max.bytes": 2**24, "batch.size": 2**18} | options
        )

    def send(self, topic: str, records: Iterable[tuple[str | None, Any]], **options: Any) -> None:
        """Send keys with values, which are bytes, None or anything that JSON can hold."""
        producer, errors = self.producer(**options), []
        for count, (key, value) in enumerate(records):
            encoded = value if value is None or isinstance(value, bytes) else json.dumps(value).encode()
            producer.produce(topic, encoded, key, on_delivery=lambda error, _: errors.append(error) if error else None)
            if count % 20_000 == 19_999:
                producer.flush()
        if producer.flush(120) or errors:
            raise RuntimeError(f"could not send to {topic}: {errors[:1]}")

    def consumer(self, group: str = "reader", **options: Any) -> Consumer:
        options = {name.replace("_", "."): value for name, value in options.items()}
        return Consumer(
            self.connection | {"group.id": group, "enable.auto.commit": False, "fetch.wait.max.ms": 10} | options
        )

    def partitions(self, topic: str, offset: int = -2) -> list[TopicPartition]:
        numbers = wait_for(lambda: _patiently(lambda: self._watcher.list_topics(topic, 10)).topics[topic].partitions)
        return [TopicPartition(topic, number, offset) for number in numbers]

    def read(self, topic: str) -> list[Message]:
        """Return all that the topic holds now."""
        return list(self.stream(topic))

    def stream(self, topic: str) -> Iterator[Message]:
        """Yield all that the topic holds now, without keeping it."""
        partitions = self.partitions(topic)
        unfinished = {each.partition for each in partitions}
        with closing(self.consumer(enable_partition_eof=True, fetch_queue_backoff_ms=10)) as consumer:
            consumer.assign(partitions)
            while unfinished:
                for message in consumer.consume(10_000, 0.05):
                    if not (error := message.error()):
                        yield message
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition() or 0)

    def events(self, topic: str) -> list[dict[str, Any]]:
        return [json.loads(value) for message in self.read(topic) if (value := message.value())]

    def end(self, topic: str) -> int:
        """Return the sum of the topic's end offsets."""
        return _patiently(
            lambda: sum(self._watcher.get_watermark_offsets(each, 10)[1] for each in self.partitions(topic))
        )

    def committed(self, topic: str, group: str | None = None) -> int:
        with closing(self.consumer(group or self.group)) as consumer:
            return self._committed(consumer, topic)

    def drain(self, topic: str, group: str | None = None, seconds: float = 90) -> None:
        """Wait until the group has committed all of the topic."""
        with closing(self.consumer(group or self.group)) as consumer:
            wait_for(lambda: self._committed(consumer, topic) == self.end(topic), seconds, 0.1)

    def _committed(self, consumer: Consumer, topic: str) -> int:
        partitions = _patiently(lambda: consumer.committed(self.partitions(topic), 30))
        return sum(max(0, partition.offset) for partition in partitions)
