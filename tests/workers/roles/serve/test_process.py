import os
import re
import socket
from pathlib import Path

import msgspec

from benchmarks.rig import SUBTONE, Process, wait_for
from subtone_schemas.loading import load_settings
from subtone_workers.core.bundle import Bundle
from subtone_workers.runtime.models.store import ModelStore
from tests.support.cli import subtone
from tests.support.forking import launch_forked
from tests.support.serving import Client

INTENT = "/v1/label?task=intent"
QUESTION = [{"title": "How do I reset my router?"}]
TOKEN = "correct-horse"


def promote_copy_of_starter(version):
    store = ModelStore(load_settings().model_store_location)
    starter = store.bundle("intent", None)
    store.add(Bundle.seal(msgspec.structs.replace(starter.manifest, version=version), starter.files))
    store.record("intent", "promote", version)


def test_the_command_takes_a_token_swaps_models_between_requests_and_stops_on_a_signal(tmp_path):
    Path("token").write_text(TOKEN)
    command = [*SUBTONE, "serve", "--port", "0", "--task", "intent", "--effort", "fast", "--token-file", "token"]
    process = Process(command, os.environ | {"SUBTONE_SERVE__TOKEN": "overruled"}, tmp_path, launch_forked)
    try:
        client = Client(int(re.search(r"Listening on http://127.0.0.1:(\d+)", process.ready().log)[1]))

        def version_served():
            (event,) = client.ask(INTENT, QUESTION, {"Authorization": f"Bearer {TOKEN}"}).json
            return event["labels"]["intent"]["model"]

        assert client.ask(INTENT, QUESTION).status == 401
        assert version_served() != "two"
        promote_copy_of_starter("two")
        wait_for(lambda: version_served() == "two")
        assert process.metric("subtone_model_info", task="intent", version="two") == [1]
        assert process.stop() == 0
    finally:
        process.stop(kill=True)
    assert TOKEN not in process.log
    assert "router" not in process.log


def test_a_taken_port_and_a_missing_token_get_a_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for arguments, words in (([], "already in use"), (["--token-file", "missing"], "No such file")):
            done = subtone("serve", "--task", "intent", "--port", port, *arguments)
            assert done.returncode == 1
            assert words in done.stderr
            assert "Traceback" not in done.stderr
