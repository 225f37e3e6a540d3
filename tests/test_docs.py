"""Runs the manual's examples."""

import csv
import json
import re
import shlex
import subprocess
import sys
import tomllib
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
RUNS_UNTIL_STOPPED = r"subtone (worker|monitor|index|archive --|tail |rebuild .*--every)"


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = (line.removeprefix("$ ") for block in blocks(page, "sh|console") for line in block.splitlines())
    return [line for line in lines if line.startswith(("subtone ", "echo "))]


def write_examples(rig):
    rows = [
        each | {"outlet": "Post", "authors": "Ada Quill", "tags": "news", "published_at": "2024-03-01"}
        for each in records(60)
    ]
    for number, row in enumerate(rows):
        row["body"] += (" The climate will change.", " The school has a budget.")[number % 2]
    for name in ("articles", "labels", "new", "test"):
        with Path(f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows[: 3 if name == "new" else None])])
    write_lines("marked.jsonl", map(marked_post, range(30)))
    events = [decoded[0] for _, decoded in read_events(Path("articles.csv"), decoder_of("article"))]
    table = tables.raw("article")
    Archive(str(rig.folder / "home" / "archive")).append(
        table, tables.struct_rows(table, events, [Position(1, 0, 0)] * 60)
    )
    Path("subtone.toml").write_text('[tasks.desk]\nteacher = "none"\nfolds = 1\n')


def run_command(rig, command):
    if re.search(r"[|<>]", command):
        return subprocess.run(command, shell=True, env=rig.environment, capture_output=True, text=True, check=False)
    return rig.run(*shlex.split(command, comments=True)[1:])


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.xdist_group("opensearch")] * (page.stem == "search"))
        for page in PAGES
        if commands(page)
    ],
)
def test_commands_run(page, bare_rig, tagger, request):
    rig = bare_rig
    rig.environment |= {"SUBTONE_TAGGER": tagger, "PATH": f"{Path(sys.executable).parent}:{rig.environment['PATH']}"}
    # An index's name must be its own, since other tests share the server.
    swaps = {"HOST:PORT": rig.environment["SUBTONE_BROKER"], "--index articles": f"--index {rig.group}"}
    if page.stem == "search":
        swaps["https://search.example.com"] = url = request.getfixturevalue("opensearch")
        ask(f"{url}/{rig.group}", "PUT")
    write_examples(rig)
    if page.stem in ("operations", "drift", "search", "archive", "change", "deployment"):
        rig.run("topics", "--create", "--partitions", "1")
    for command in commands(page):
        for old, new in (swaps | {"tail articles.": f"tail {rig.group}.articles."}).items():
            command = command.replace(old, new)
        if re.match(RUNS_UNTIL_STOPPED, command):
            process = rig.start(*shlex.split(command)[1:])
            wait_for(lambda p=process: p.running().get("/healthz")[0] == 200 or '"labels"' in p.log)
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
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readmes_output_is_what_the_command_prints():
    ((command, shown),) = (block.splitlines() for block in blocks(ROOT / "README.md", "console"))
    program = f"{sys.executable} -m subtone_workers "
    printed = subprocess.check_output(command.removeprefix("$ ").replace("subtone ", program), shell=True)
    assert json.loads(printed)["labels"] == json.loads(shown)["labels"]
