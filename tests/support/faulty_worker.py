"""`subtone`, with the fault that FAULT names built in. WITHOUT_OVERRIDE=Class.method puts stock Faust's back."""

import asyncio
import os
from pathlib import Path

from aiokafka import AIOKafkaClient
from aiokafka.protocol.commit import OffsetFetchRequest

from subtone_workers.cli.main import main
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.roles.label.stateless import StatelessWorker
from subtone_workers.runtime.kafka import faust_overrides

FAULT = os.environ.get("FAULT")
process = StatelessWorker.process
read = ClassifierRunner.read


async def faulty_process(self, topic, records, outbox):
    marked = any(b"TRIGGER" in (record.value or b"") for record in records)
    if FAULT == "raise" and marked:
        raise ValueError(records[-1].value)
    if FAULT == "hang" and marked:
        Path("hanging").touch()
        while not Path("release").exists():
            await asyncio.sleep(0.1)
    if FAULT == "slow":
        await asyncio.sleep(0.3)
    await process(self, topic, records, outbox)


def faulty_read(self, block):
    events = block.events
    if FAULT == "poison" and any("TRIGGER" in event.title for event in events):
        raise ValueError(events[-1].title)
    return read(self, block)


async def send_to_a_loading_coordinator(self, node, request, **options):
    reply = await send(self, node, request, **options)
    if isinstance(request, OffsetFetchRequest) and coordinator_errors:
        reply.topics, reply.error_code = [], coordinator_errors.pop()
    return reply


if FAULT == "loading":
    send, coordinator_errors = AIOKafkaClient.send, [14, 15, 16, 14]
    AIOKafkaClient.send = send_to_a_loading_coordinator
StatelessWorker.process = faulty_process
ClassifierRunner.read = faulty_read
if removed := os.environ.get("WITHOUT_OVERRIDE"):
    owner, method = removed.split(".")
    delattr(getattr(faust_overrides, owner), method)
main()
