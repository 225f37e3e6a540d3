import csv
import json
import tomllib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.cli.init import init
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.runtime.files.reading import read_events
from subtone_workers.tools.init.entry import as_toml, kind_name
from subtone_workers.tools.init.fields import fields_of
from subtone_workers.tools.init.proposal import propose
from tests.support.cli import write_lines


def ticket(number):
    return {
        "customer_id": 4_000_000_000 + number,
        "ticket_id": f"T{number}",
        "status": ("open", "closed")[number % 2],
        "updated_at": f"2024-04-{number + 1:02}T10:00:00Z",
        "created_at": 1_709_251_260_000 + number,
        "requester": {"id": number, "name": f"Ada van Quill {number}", "created_at": "2020-01-01"},
        "product": ("Billing", "Mobile app", "Web")[number % 3],
        "subject": "Help",
        "details": {"description": f"My card was charged {number} times"},
        "agent_reply": f"We are sorry that your card was charged {number} times, and have sent the money back",
        "label": ("refund", "bug")[number % 2],
    }


TICKETS = [ticket(number) for number in range(20)]
ENTRY = {"text": ["subject", "details.description"], "id": "ticket_id", "time": "created_at", "by": "product"}
FLAT_TICKETS = pa.Table.from_pylist(TICKETS).flatten().to_pylist()


def entry_for(rows, name="ticket"):
    return tomllib.loads(as_toml(name, propose(fields_of(rows), name)))["kinds"][name]


def test_another_records_id_is_no_group():
    comments = [{"Ticket ID": f"T{number // 4}", "text": f"This is comment {number}"} for number in range(20)]
    assert "by" not in entry_for(comments, "comment")


def write_csv(path):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        file.write("Ticket export\n\n")
        writer = csv.DictWriter(file, FLAT_TICKETS[0].keys(), delimiter=";")
        writer.writeheader()
        writer.writerows(FLAT_TICKETS)


def write_columns(path):
    columns = {name: dict(enumerate(row[name] for row in FLAT_TICKETS)) for name in FLAT_TICKETS[0]}
    path.write_text(json.dumps(columns))


WRITERS = {
    "tickets.jsonl": lambda path: write_lines(path, TICKETS),
    "tickets.debezium.jsonl": lambda path: write_lines(path, [{"op": "c", "after": row} for row in TICKETS]),
    "tickets.page.json": lambda path: path.write_text(json.dumps({"count": 20, "tickets": TICKETS}, indent=1)),
    "tickets.pandas.json": write_columns,
    "Tickets export 2024.csv": write_csv,
    "tickets.parquet": lambda path: pq.write_table(pa.Table.from_pylist(TICKETS), path),
}


@pytest.mark.parametrize("file_name", WRITERS)
def test_the_entry_reads_its_own_sample_and_the_settings_file_is_left_alone(file_name, capsys):
    path = Path(file_name)
    WRITERS[file_name](path)
    Path("subtone.toml").write_text("not even TOML")
    init(path)
    printed = tomllib.loads(capsys.readouterr().out)
    assert printed == {"kinds": {"ticket": ENTRY}}
    assert Path("subtone.toml").read_text() == "not even TOML"

    decoder = EventDecoder(Settings(**printed).kind("ticket"))
    events = [event for _, (event, _) in read_events(path, decoder)]
    assert [(event.id, event.by) for event in events] == [(row["ticket_id"], row["product"]) for row in TICKETS]


def test_one_event_is_enough():
    assert entry_for(TICKETS[:1]) == ENTRY


def test_another_records_id_is_not_proposed_though_it_is_unique():
    rows = [{name: row[name] for name in ("customer_id", "requester", "details")} for row in TICKETS]
    assert "id" not in entry_for(rows)


def test_an_id_may_repeat_in_edits():
    assert entry_for(TICKETS * 3)["id"] == "ticket_id"


def test_values_decide_where_names_say_nothing():
    rows = []
    for number in range(12):
        texts = {"标题": f"无法登录账户{number}", "内容": f"我从昨天开始就无法登录我的账户了{number}"}
        rows.append({"编号": 900_000_000 + number, "日期": "2024/03/01", "渠道": "网页电话"[number % 2], **texts})
    assert entry_for(rows) == {"text": ["标题", "内容"], "id": "编号", "time": "日期", "by": "渠道"}


def test_text_in_a_list_of_blocks_is_found_and_a_list_of_tags_is_none():
    rows = [{"id": 1, "blocks": [{"type": "p", "text": "It broke today"}, {"type": "p", "text": "Please help"}]}]
    rows[0]["tags"] = ["printer", "driver", "windows", "urgent", "hardware"]
    assert entry_for(rows) == {"text": ["blocks.text"], "id": "id"}


@given(st.text(min_size=1) | st.sampled_from(['a"b\\', "a.b", "\n[x]", "\x7f\x1b[2J", "0"]), st.text(min_size=1))
def test_any_field_names_give_valid_toml_that_finds_the_text(name, other_name):
    row = {"in": {name: "It broke when I pressed the button"}, "later": {f"reply {other_name}": "Try it again now"}}
    entry = as_toml("ticket", propose(fields_of([row]), "ticket"))
    assert entry.replace("\n", "").isprintable()
    event, _ = EventDecoder(Settings(**tomllib.loads(entry)).kind("ticket")).decode(row)
    assert event.body == "It broke when I pressed the button"


@pytest.mark.parametrize(
    ("file_name", "name"),
    [("app-reviews.csv.gz", "app_review"), ("posts.json", "own_post"), ("-", "event"), ("工单.csv", "event")],
)
def test_a_kind_is_named_after_its_file_and_never_as_a_built_in_one(file_name, name):
    assert kind_name(None, file_name) == name


@pytest.mark.parametrize(
    ("content", "kind", "cause"),
    [
        ("", None, "holds no events; it is empty"),
        ("plain words\n", None, "holds no events; line 1: the record is not valid JSON"),
        ('{"id": 1, "price": 3}\n', None, "no field of the sample holds text"),
        ('{"text": "It broke today"}\n', "a]b", "no valid name for a kind"),
    ],
)
def test_a_bad_sample_or_name_is_refused_with_its_cause(content, kind, cause):
    Path("sample.jsonl").write_text(content)
    with pytest.raises(SubtoneError, match=cause):
        init(Path("sample.jsonl"), kind)
