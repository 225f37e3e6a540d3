"""Runs the manual's examples."""

import csv
import json
import re
import shlex
import subprocess
import sys
import tomllib
from itertools import cycle
from pathlib import Path

import pytest

from benchmarks.programs import ask
from benchmarks.rig import wait_for
from subtone_schemas.position import Position
from subtone_schemas.settings import Settings
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.files.reading import read_events
from tests.support.cli import write_lines
from tests.support.kinds import decoder_of
from tests.support.texts import marked_post, records

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
PAGES_THAT_NEED_TOPICS = ("operations", "drift", "search", "archive", "change", "deployment")
RUNS_UNTIL_STOPPED = r"subtone (worker|serve|monitor|index|archive --|tail |rebuild .*--every)"


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh|console")).splitlines()
    without_prompts = [line.removeprefix("$ ") for line in lines]
    return [line for line in without_prompts if line.startswith(("subtone ", "echo "))]


def pages_with_commands():
    for page in filter(commands, PAGES):
        marks = []
        if page.stem == "search":
            marks.append(pytest.mark.xdist_group("opensearch"))
        yield pytest.param(page, id=page.name, marks=marks)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def example_articles():
    details = {"outlet": "Post", "authors": "Ada Quill", "tags": "news", "published_at": "2024-03-01"}
    endings = cycle([" The climate will change.", " The school has a budget."])
    articles = []
    for record in records(60):
        articles.append(record | details | {"body": record["body"] + next(endings)})
    return articles


def write_csv(name, rows):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(rows)


def write_examples(rig):
    """Write the files that the manual's commands name, and fill the archive."""
    articles = example_articles()
    for name in ("articles.csv", "labels.csv"):
        write_csv(name, articles)
    for_any_kind = [article | {"text": article["body"]} for article in articles]
    write_csv("test.csv", for_any_kind)
    write_csv("new.csv", for_any_kind[:3])
    write_csv("tickets.csv", [{"text": article["body"], "label": article["label"]} for article in articles])
    write_lines("marked.jsonl", map(marked_post, range(30)))
    quick = 'teacher = "none"\nfolds = 1\nepochs = 2'
    Path("subtone.toml").write_text(f"[tasks.desk]\n{quick}\n[tasks.queue]\n{quick}\n")

    events = [event for _, (event, _) in read_events(Path("articles.csv"), decoder_of("article"))]
    table = tables.raw("article")
    rows = tables.struct_rows(table, events, [Position(1, 0, 0)] * len(events))
    Archive(str(rig.folder / "home" / "archive")).append(table, rows)


def start_command(rig, command):
    process = rig.start(*shlex.split(command)[1:])
    wait_for(lambda: process.running().get("/healthz")[0] == 200 or '"labels"' in process.log)


def run_command(rig, command):
    if re.search(r"[|<>]", command):
        return subprocess.run(command, shell=True, env=rig.environment, capture_output=True, text=True, check=False)
    return rig.run(*shlex.split(command, comments=True)[1:])


@pytest.mark.parametrize("page", list(pages_with_commands()))
def test_commands_run(page, bare_rig, tagger, request):
    rig = bare_rig
    rig.environment |= {"SUBTONE_TAGGER": tagger, "PATH": f"{Path(sys.executable).parent}:{rig.environment['PATH']}"}
    # An index's name must be its own, since other tests share the server.
    replacements = {
        "--index articles": f"--index {rig.group}",
        "--port 8000": "--port 0",
        "HOST:PORT": rig.environment["SUBTONE_BROKER"],
        "tail articles.": f"tail {rig.group}.articles.",
    }
    if page.stem == "search":
        url = request.getfixturevalue("opensearch")
        replacements["https://search.example.com"] = url
        ask(f"{url}/{rig.group}", "PUT")
    write_examples(rig)
    if page.stem in PAGES_THAT_NEED_TOPICS:
        rig.run("topics", "--create", "--partitions", "1")
    for command in commands(page):
        for placeholder, value in replacements.items():
            command = command.replace(placeholder, value)
        if re.match(RUNS_UNTIL_STOPPED, command):
            start_command(rig, command)
        else:
            done = run_command(rig, command)
            assert done.returncode == 0, f"{command}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_settings_json_and_python_are_valid_and_links_lead_somewhere(page):
    Path("secret").write_text("secret")
    for block in blocks(page, "toml"):
        Settings(**tomllib.loads(re.sub(r"/run/secrets/[\w-]+", "secret", block)))
    for block in blocks(page, "json"):
        assert json.loads(block)
    for block in blocks(page, "python"):
        exec(block, {})
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in anchors(target)


def test_the_readmes_output_is_what_the_command_prints():
    (session,) = blocks(ROOT / "README.md", "console")
    command, shown = session.splitlines()
    program = f"{sys.executable} -m subtone_workers "
    printed = subprocess.check_output(command.removeprefix("$ ").replace("subtone ", program), shell=True)
    assert json.loads(printed)["labels"] == json.loads(shown)["labels"]
