"""`subtone`, with the fault that FAULT names built in. WITHOUT_OVERRIDE=Class.method puts stock Faust's back."""

import asyncio
import os
from pathlib import Path

from subtone_workers.cli.main import main
from subtone_workers.roles.label.stateless import StatelessWorker
from subtone_workers.runtime.kafka import faust_overrides

FAULT = os.environ.get("FAULT")
REMOVED_OVERRIDE = os.environ.get("WITHOUT_OVERRIDE")
process = StatelessWorker.process


async def faulty_process(self, topic, records, outbox):
    is_triggered = any(b"TRIGGER" in (record.value or b"") for record in records)
    if FAULT == "raise" and is_triggered:
        raise ValueError(records[-1].value)
    if FAULT == "hang" and is_triggered:
        Path("hanging").touch()
        while not Path("release").exists():
            await asyncio.sleep(0.1)
    if FAULT == "slow":
        await asyncio.sleep(0.3)
    return await process(self, topic, records, outbox)


StatelessWorker.process = faulty_process
if REMOVED_OVERRIDE:
    class_name, method_name = REMOVED_OVERRIDE.split(".")
    delattr(getattr(faust_overrides, class_name), method_name)
main()
