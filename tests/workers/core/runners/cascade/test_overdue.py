"""A cascade whose caller has run out of time gives the first results, and they are the usual ones."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from tokenizers import Tokenizer, models

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Question
from subtone_schemas.manifest import EncoderRules, Manifest
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.labeling import label_events
from subtone_workers.core.runners.cascade.runner import CascadeRunner
from subtone_workers.core.runners.cascade.student import STUDENT_GRAPH, STUDENT_VOCABULARY, StudentAnswers
from subtone_workers.core.runners.cascade.teacher import ENCODER_GRAPH, ENCODER_TOKENIZER, HEAD, Head

TEXTS = ["is sure", "yes", "is sure", None, "no", "yes", "is sure"]
RECORDS = [(Question(id="1", title=text), None) if text else BadRecordError("no_text", "") for text in TEXTS]


class StudentSureOfTwoWords:
    def __init__(self, graph, vocabulary):
        pass

    def answer(self, words):
        logits = np.array([[9.0 * (length == 2), 0] for length in words.lengths])
        return StudentAnswers(logits, is_unreadable=np.zeros(len(logits), bool))


def cascade_bundle():
    """The transformer's one feature is the id of the text's one token."""
    ids = helper.make_tensor_value_info("ids", TensorProto.INT64, [1, 1])
    features = helper.make_tensor_value_info("features", TensorProto.FLOAT, [1, 1])
    cast = helper.make_node("Cast", ["ids"], ["features"], to=TensorProto.FLOAT)
    graph = helper.make_graph([cast], "encoder", [ids], [features])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    files = {
        ENCODER_GRAPH: model.SerializeToString(),
        ENCODER_TOKENIZER: Tokenizer(models.WordLevel({"yes": 0, "no": 1}, "yes")).to_str().encode(),
        HEAD: Head(np.float32([[-4, 4]]), np.float32([2, -2])).to_file(),
        STUDENT_GRAPH: b"",
        STUDENT_VOCABULARY: b"",
    }
    manifest = Manifest(
        task="tags",
        kind="question",
        labels=("yes", "no"),
        version="one",
        runner="cascade",
        recipe="cascade",
        encoder=EncoderRules(name="toy", revision="1", window=8),
        min_certainty=0.9,
    )
    return Bundle.seal(manifest, files)


@pytest.mark.parametrize(("efforts", "count"), [(["auto"], 4), (["best"], 1), (["fast"], 7), (["fast", "auto"], 4)])
def test_it_stops_before_the_transformers_second_text(monkeypatch, efforts, count):
    monkeypatch.setattr("subtone_workers.core.runners.cascade.runner.Student", StudentSureOfTwoWords)
    runners = [CascadeRunner(cascade_bundle(), effort) for effort in efforts]
    in_full = label_events(runners, RECORDS, "now")
    assert label_events(runners, RECORDS, "now", is_overdue=lambda: True) == in_full[:count]
    assert len(in_full) == len(RECORDS)
    assert [outcome.labels["tags"].label for outcome in in_full[:3]] == ["yes"] * 3
