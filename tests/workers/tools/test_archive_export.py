from pathlib import Path

import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import event_type
from subtone_schemas.loading import load_settings
from subtone_schemas.position import Position
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import NOW
from tests.support.cli import invoke, json_lines


def export_of(event, config, capsys):
    Path("subtone.toml").write_text(config)
    table = tables.raw(event.kind)
    Archive(load_settings().archive_location).append(table, tables.struct_rows(table, [event], [Position(NOW, 0, 0)]))
    invoke("archive", "export", "raw", "--kind", event.kind)
    (row,) = json_lines(capsys.readouterr().out)
    return row


@pytest.mark.parametrize(
    ("kind", "title", "config"),
    [
        ("review", "Good", '[kinds.review]\ntext = ["review.head", "review.text"]\nid = "rid"'),
        ("review", "Good", '[kinds.review]\ntext = ["heads.0", "blocks.text", "more"]\nid = "offset"'),
        ("article", "Good", '[kinds.article]\nid = "guid"\n[input.article.fields]\nbody = "story"'),
        ("text", None, ""),
    ],
)
def test_an_export_reads_back_as_its_kind(kind, title, config, capsys):
    event = event_type(kind)(id="r1", title=title, body="It works well.")
    row = export_of(event, config, capsys)
    assert EventDecoder(load_settings().kind(kind)).decode(row) == (event, None)


@pytest.mark.parametrize(("kind", "config"), [("article", '[input.article.fields]\nbody = "story"'), ("review", "")])
def test_a_mapped_article_and_a_kind_that_only_the_archive_has_keep_our_names(kind, config, capsys):
    row = export_of(event_type(kind)(id="r1", body="It works well."), config, capsys)
    assert row["body"] == "It works well."


def test_an_unknown_kind_is_refused():
    with pytest.raises(SubtoneError, match="there is no kind 'reviw'"):
        invoke("archive", "export", "raw", "--kind", "reviw")
