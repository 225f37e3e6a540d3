import json
import random

import msgspec
import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Article
from subtone_schemas.loading import load_settings
from subtone_workers import BadRecordError, Labeler
from subtone_workers.core.text import batch
from subtone_workers.runtime.models.serving import ModelLoader
from subtone_workers.tools.demo.run import SAMPLES


def samples(kind):
    return {each["id"]: each for each in map(json.loads, SAMPLES[kind].read_bytes().splitlines())}


@pytest.mark.parametrize(
    ("kind", "sample", "task", "verdict"),
    [
        ("article", "a1", "hyperpartisan", "mainstream"),
        ("article", "a2", "hyperpartisan", "hyperpartisan"),
        ("article", "a3", "perspective", "israeli"),
        ("article", "a4", "perspective", "palestinian"),
        ("article", "a5", "perspective", "off_topic"),
        ("article", "a7", "hyperpartisan", "not_english"),
        ("question", "q1", "intent", "informational"),
        ("question", "q2", "intent", "conversational"),
        ("question", "q3", "subjectivity", "objective"),
        ("question", "q4", "subjectivity", "subjective"),
        ("question", "q8", "intent", "too_short"),
    ],
)
def test_the_starter_models_get_plain_cases_right(kind, sample, task, verdict):
    result = Labeler(kind).label([samples(kind)[sample]])[0].labels[task]
    assert (result.label or result.abstained) == verdict
    assert (result.scores is None) == (result.label is None)


def word_salads(kind, count):
    draw, words = (
        random.Random(0),
        " ".join(f"{each['title']} {each.get('body', '')}" for each in samples(kind).values()).split(),
    )
    return [
        {
            "title": " ".join(draw.choices(words, k=5)),
            "body": " ".join(draw.choices(words, k=int(draw.paretovariate(0.6)) % 3000)),
        }
        for _ in range(count)
    ]


@pytest.mark.parametrize("kind", SAMPLES)
def test_scores_do_not_depend_on_the_batch_and_uncertain_ones_are_kept(kind):
    labeler, records = Labeler(kind), word_salads(kind, 600)
    together = [event.labels for event in labeler.label(records)]
    assert together == [labeler.label([record])[0].labels for record in records]
    uncertain = [result for labels in together for result in labels.values() if result.abstained == "uncertain"]
    assert uncertain
    assert all(result.label is None and max(result.scores.values()) < 0.6 for result in uncertain)


def test_all_tasks_share_one_tokenization(monkeypatch):
    labeler, calls, spell_out = Labeler("article"), [], batch.spell_out
    monkeypatch.setattr(batch, "spell_out", lambda texts: calls.append(texts) or spell_out(texts))
    assert len(labeler.label(samples("article").values())[0].labels) == 2
    assert len(calls) == 1


def test_the_output_has_the_contracts_fields():
    output = msgspec.to_builtins(
        Labeler("article", ["perspective"]).label([samples("article")["a1"] | {"url": "u"}])[0]
    )
    assert output.pop("labeled_at").endswith("Z")
    assert output["labels"]["perspective"].pop("model")
    assert output == {
        "schema": 1,
        "id": "a1",
        "kind": "article",
        "outlet": "Harbor Ledger",
        "origin": "live",
        "url": "u",
        "published_at": "2024-03-01T00:00:00Z",
        "title": "Council passes budget after late vote on transit",
        "labels": {"perspective": {"label": None, "scores": None, "abstained": "off_topic"}},
    }


def test_mistakes_get_clear_errors():
    with pytest.raises(BadRecordError, match="record 1: no text"):
        Labeler("question").label([{"title": "Why not?"}, {}])
    with pytest.raises(SubtoneError, match="intent labels questions, not articles"):
        Labeler("article", ["intent"])
    with pytest.raises(SubtoneError, match="there is no task 'intnet'; the tasks are change, hyperpartisan, intent"):
        Labeler("question", ["intnet"])
    with pytest.raises(SubtoneError, match="no valid name"):
        Labeler("question", ["../intent"])


def test_explain_finds_the_loaded_sentence_and_words():
    plain, loaded = (
        "Israel and the Palestinians met in Gaza on Sunday.",
        "The IDF said that Hamas terrorists planned the terror attack.",
    )
    explanation = ModelLoader(load_settings()).load_live("perspective").explain(Article(body=f"{plain} {loaded}"))
    assert explanation.toward == "israeli"
    assert [part.text for part in explanation.sentences] == [plain, loaded]
    assert explanation.sentences[1].effect > max(0, explanation.sentences[0].effect)
    assert explanation.words[0].text in ("idf", "terrorists", "terror")
