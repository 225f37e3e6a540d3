"""What many labels, and several a text, do to the mapping of a real index."""

import uuid

import pytest

from benchmarks.programs import ask
from subtone_schemas.command_settings import IndexSettings
from subtone_schemas.labeled import LabeledEvent, Result
from subtone_workers.roles.index.client import IndexClient
from subtone_workers.roles.index.mapping import MOST_SCORE_FIELDS, mapped_types
from subtone_workers.roles.index.updates import Update

pytestmark = pytest.mark.xdist_group("opensearch")
ODD_LABELS = ["v1.2", ".net", "a b", "账单", "बिल", "_id", "model", "*", "type", "properties"]


class Index:
    def __init__(self, server, dynamic="true"):
        name = uuid.uuid4().hex
        self.url = f"{server}/{name}"
        ask(self.url, "PUT", {"mappings": {"dynamic": dynamic}})
        self._client = IndexClient(IndexSettings(url=server, create_missing=True), name)

    def send(self, results):
        updates = [Update.of(LabeledEvent(name, "text", {"tags": result})) for name, result in results.items()]
        return {answer.outcome for answer in self._client.send(updates)}

    def fields(self):
        (index,) = ask(f"{self.url}/_mapping").values()
        return mapped_types(index["mappings"]["properties"]["subtone"]["properties"]["tags"])

    def find(self, query):
        ask(f"{self.url}/_refresh", "POST")
        hits = ask(f"{self.url}/_search", "POST", {"query": query})["hits"]["hits"]
        return {hit["_id"]: hit["_source"]["subtone"]["tags"] for hit in hits}


def result_of(labels):
    return Result(labels[0], dict.fromkeys(labels, 0.75), labels=labels, tier="student")


@pytest.mark.parametrize("dynamic", ["true", "strict"])
def test_2000_labels_take_a_bounded_mapping_and_each_can_be_found(opensearch, dynamic, caplog):
    index = Index(opensearch, dynamic)
    labels = [f"{label} {number}" for number in range(198) for label in ODD_LABELS]
    labels = [*ODD_LABELS, *labels, *(label.upper() + "." for label in ODD_LABELS)]
    results = {str(start): result_of(labels[start : start + 10]) for start in range(0, 2000, 10)}
    batch = list(results.items())
    for part in (batch[:1], batch[1:100], batch[100:]):
        assert index.send(dict(part)) == {"updated"}
    assert index.send(results) == {"unchanged"}

    fields = index.fields()
    assert sum(name.startswith("scores.") for name in fields) == MOST_SCORE_FIELDS
    assert fields["labels"] == fields["tier"] == "keyword"
    assert caplog.text.count("too many labels") == 1
    assert index.find({"range": {"subtone.tags.scores.v1_2": {"gt": 0.5}}}).keys() == {"0"}
    (found,) = index.find({"term": {"subtone.tags.labels": ".NET."}}).values()
    assert found["labels"] == labels[-10:]
    assert found["scores"]["账单_"] == 0.75
    assert found["tier"] == "student"

    assert index.send({"retrained": Result("yes", {"yes": 0.9, "no": 0.1})}) == {"updated"}
    assert index.find({"range": {"subtone.tags.scores.yes": {"gt": 0.5}}}).keys() == {"retrained"}


def test_a_task_of_up_to_64_labels_has_a_field_for_each_and_no_others(opensearch):
    index = Index(opensearch)
    scores = {f"tag{number}": 1 / 64 for number in range(64)}
    assert index.send({"a": Result("tag0", scores)}) == index.send({"b": Result("tag1", scores)}) == {"updated"}
    expected = dict.fromkeys(["label", "abstained", "model"], "keyword") | {"scores": "object", "version": "object"}
    assert index.fields() == expected | {f"scores.{label}": "float" for label in scores}
    assert index.find({"term": {"subtone.tags.label": "tag0"}})["a"].keys() == expected.keys()
