"""Drives real worker processes on a real broker, with a client that shares no code with them."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[attr-defined]
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.launch import Launcher, Streams, launch_fresh, run_to_end
from deploy.kafka.broker import free_port
from subtone_schemas.settings import Topics, labeled_topic_key, raw_topic_key

T = TypeVar("T")
SUBTONE = (sys.executable, "-m", "subtone_workers")
_SENDS_BETWEEN_FLUSHES = 20_000


def wait_for(condition: Callable[[], T | None], seconds: float = 60, pause: float = 0.05) -> T:
    deadline = time.monotonic() + seconds
    while True:
        outcome = condition()
        if outcome:
            return outcome
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not true after {seconds} s")
        time.sleep(pause)


def _client_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Turn keyword arguments such as `batch_size` into librdkafka's `batch.size`."""
    return {name.replace("_", "."): value for name, value in options.items()}


def as_bytes(value: object) -> bytes | None:
    """Encode a value as JSON, unless it is bytes or None."""
    if value is None or isinstance(value, bytes):
        return value
    return json.dumps(value).encode()


def _patiently(ask: Callable[[], T], tries: int = 100) -> T:
    """Retry a request, since a broker that has just restarted answers before it leads its partitions."""
    for _ in range(tries):
        with suppress(KafkaException):
            return ask()
        time.sleep(0.3)
    return ask()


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
        """Return the value of each of the metric's series that has these labels."""
        _, exposition = self.get("/metrics")
        values = []
        for family in text_string_to_metric_families(exposition):
            for sample in family.samples:
                if sample.name == name and labels.items() <= sample.labels.items():
                    values.append(sample.value)
        return values

    def running(self) -> Self:
        if self.popen.poll() is not None:
            raise RuntimeError(f"the process ended:\n{self.log}")
        return self

    def ready(self) -> Self:
        wait_for(lambda: self.running().get("/readyz")[0] == 200)
        return self

    def stop(self, *, kill: bool = False) -> int:
        if kill:
            self.popen.kill()
        else:
            self.popen.terminate()
        return self.popen.wait(40)

    def cpu_seconds(self) -> float:
        stat = Path(f"/proc/{self.popen.pid}/stat").read_text()
        fields_after_name = stat.rpartition(")")[2].split()
        user_ticks, system_ticks = fields_after_name[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, field: str = "VmHWM") -> float:
        """Return the peak of resident memory, or another field of the process's status."""
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        kilobytes = re.search(rf"{field}:\s*(\d+)", status)
        if kilobytes is None:
            return 0
        return int(kilobytes[1]) / 1024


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
        self.folder = folder
        self.group = f"rig-{uuid.uuid4().hex[:8]}"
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
        new_topics = [NewTopic(topic, partitions, config=dict(config or {})) for topic in topics]
        for creation in self.admin.create_topics(new_topics).values():
            creation.result()
        wait_for(lambda: set(topics) <= self.admin.list_topics(timeout=10).topics.keys())

    def start(self, *arguments: str, program: Sequence[str] = SUBTONE, **environment: str) -> Process:
        process = Process([*program, *arguments], self.environment | environment, self.folder, self.launch)
        self.processes.append(process)
        return process

    def run(self, *arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
        return run_to_end(self.launch, [*SUBTONE, *arguments], self.environment | environment, self.folder)

    def producer(self, **options: Any) -> Producer:
        defaults = {"enable.idempotence": True, "message.max.bytes": 2**24, "batch.size": 2**18}
        return Producer(self.connection | defaults | _client_options(options))

    def send(self, topic: str, records: Iterable[tuple[str | None, Any]], **options: Any) -> None:
        """Send keys with values, which are bytes, None or anything that JSON can hold."""
        producer = self.producer(**options)
        errors = []

        def note_error(error: KafkaError | None, _: Message) -> None:
            if error:
                errors.append(error)

        for count, (key, value) in enumerate(records, 1):
            producer.produce(topic, as_bytes(value), key, on_delivery=note_error)
            if count % _SENDS_BETWEEN_FLUSHES == 0:
                producer.flush()
        undelivered = producer.flush(120)
        if undelivered or errors:
            raise RuntimeError(f"could not send to {topic}: {errors[:1]}")

    def consumer(self, group: str = "reader", **options: Any) -> Consumer:
        defaults = {"group.id": group, "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        return Consumer(self.connection | defaults | _client_options(options))

    def partitions(self, topic: str, offset: int = OFFSET_BEGINNING) -> list[TopicPartition]:
        def partition_numbers() -> list[int]:
            metadata = _patiently(lambda: self._watcher.list_topics(topic, 10))
            return list(metadata.topics[topic].partitions)

        return [TopicPartition(topic, number, offset) for number in wait_for(partition_numbers)]

    def read(self, topic: str) -> list[Message]:
        """Return all that the topic holds now."""
        return list(self.stream(topic))

    def stream(self, topic: str) -> Iterator[Message]:
        """Yield all that the topic holds now, without keeping it."""
        partitions = self.partitions(topic)
        unfinished = {partition.partition for partition in partitions}
        with closing(self.consumer(enable_partition_eof=True, fetch_queue_backoff_ms=10)) as consumer:
            consumer.assign(partitions)
            while unfinished:
                for message in consumer.consume(10_000, 0.05):
                    error = message.error()
                    if not error:
                        yield message
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition() or 0)

    def events(self, topic: str) -> list[dict[str, Any]]:
        values = [message.value() for message in self.read(topic)]
        return [json.loads(value) for value in values if value]

    def end(self, topic: str) -> int:
        """Return the sum of the topic's end offsets."""
        return sum(self._end_offset(partition) for partition in self.partitions(topic))

    def committed(self, topic: str, group: str | None = None) -> int:
        with closing(self.consumer(group or self.group)) as consumer:
            return self._committed(consumer, topic)

    def drain(self, topic: str, group: str | None = None, seconds: float = 90) -> None:
        """Wait until the group has committed all of the topic."""
        with closing(self.consumer(group or self.group)) as consumer:
            wait_for(lambda: self._committed(consumer, topic) == self.end(topic), seconds, 0.1)

    def _end_offset(self, partition: TopicPartition) -> int:
        _, end_offset = _patiently(lambda: self._watcher.get_watermark_offsets(partition, 10))
        return end_offset

    def _committed(self, consumer: Consumer, topic: str) -> int:
        partitions = _patiently(lambda: consumer.committed(self.partitions(topic), 30))
        return sum(max(0, partition.offset) for partition in partitions)
