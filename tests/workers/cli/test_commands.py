import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from subtone_schemas.errors import SubtoneError
from tests.support.cli import invoke, json_lines, subtone, write_lines

ROOT = Path(__file__).parents[3]


def test_label_keeps_order_reports_bad_records_and_exits_with_1():
    done = subtone(
        "label", "-", "--kind", "question", stdin='{"id": 1, "title": "Why so?"}\n{oops\n{"id": 3, "body": "How so?"}\n'
    )
    assert [event["id"] for event in json_lines(done.stdout)] == ["1", "3"]
    assert done.stderr.startswith("standard input, line 2: the record is not valid JSON")
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("label missing.csv --kind article", "missing.csv: No such file"),
        ("--config missing.toml label - --kind article", "missing.toml"),
        ("models shadow off --task nonesuch", "there is no task"),
        ("worker --task nonesuch", "there is no task"),
        ("worker --broker 127.0.0.1:1 --metrics-port 0", "subtone doctor"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(arguments, message):
    done = subtone(*arguments.split(), stdin="")
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_mistyped_kind_is_not_blamed_on_the_settings():
    with pytest.raises(SubtoneError, match=r"^there is no kind 'reviw'"):
        invoke("train", "labels.csv", "--task", "mood", "--kind", "reviw")


@pytest.mark.parametrize("command", ["train", "evaluate", "rebuild", "demo", "archive export"])
def test_help_names_the_value_of_kind(command, capsys):
    invoke(*command.split(), "--help")
    assert re.search(r"--kind +KIND", capsys.readouterr().out)


def test_help_loads_no_heavy_library():
    code = "import sys; from subtone_workers.cli.main import build_app; build_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "subtone_training.cli" in loaded
    assert not {"numpy", "pydantic", "torch", "faust", "pyarrow"} & set(loaded)


def test_explain_and_demo_keep_a_users_text_as_text():
    path = write_lines("own.jsonl", [{"id": "x", "title": "[bold]Do you like \x1b[2J cats :smile:?"}, {}])
    demo = subtone("demo", path, "--kind", "question")
    explained = subtone("explain", path, "--kind", "question")
    assert demo.returncode == 0
    assert "Labeled 1 events. Skipped 1 bad records." in demo.stdout
    for output in (demo.stdout, explained.stdout):
        assert "[bold]Do you like  [2J cats :smile:?" in output


def test_the_demo_leaves_a_real_clusters_topics_alone(bare_rig):
    before = set(bare_rig.admin.list_topics().topics)
    assert "Labeled 1,095 events" in bare_rig.run("demo", "--broker", bare_rig.environment["SUBTONE_BROKER"]).stdout
    created = set(bare_rig.admin.list_topics().topics) - before
    assert all(topic.startswith(("subtone.demo.", "__")) for topic in created)


@pytest.mark.skipif("UV" not in os.environ, reason="`make test` says where uv is")
def test_the_wheel_runs_the_demo_without_the_checkout_or_torch(tmp_path):
    uv = [os.environ["UV"], "--quiet"]
    subprocess.run([*uv, "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    subprocess.run([*uv, "venv", "--python", sys.executable, "env"], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--python", "env", "-c", ROOT / "constraints.txt", *tmp_path.glob("*.whl")], check=True
    )
    demo = subprocess.run(["env/bin/subtone", "demo"], capture_output=True, text=True, check=True)
    assert "Labeled 1,095 events" in demo.stdout
    assert "invented outlets" in demo.stdout
    Path("labeled.csv").write_text("title,label\nWhy?,informational")
    train = ["env/bin/subtone", "train", "labeled.csv", "--task", "intent"]
    assert 'pip install ".[train]"' in subprocess.run(train, capture_output=True, text=True, check=False).stderr
