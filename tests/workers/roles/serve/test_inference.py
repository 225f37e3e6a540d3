import json
import re
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import pytest
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput
from tritonclient.utils import InferenceServerException

from subtone_workers.api import Labeler

TEXTS = [
    "How do I reset my router?",
    "Do you think cats secretly judge us? 🐈",
    "Wo ist der Bahnhof, und wann fährt er?",
]
MANUAL = Path(__file__).parents[4] / "docs" / "http.md"
INFER = "/v2/models/intent/infer"


@pytest.fixture
def triton(starters):
    with closing(InferenceServerClient(f"127.0.0.1:{starters.port}")) as client:
        yield client


def tensor(name, texts, *, is_binary=True):
    array = np.array(texts, object)
    return InferInput(name, list(array.shape), "BYTES").set_data_from_numpy(array, binary_data=is_binary)


def in_json(name="text", data=("Why is that so?",), **fields):
    return {"name": name, "shape": [len(data)], "datatype": "BYTES", "data": data} | fields


def results_of(records):
    return [msgspec.to_builtins(event.labels["intent"]) for event in Labeler("question", ["intent"]).label(records)]


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_tritons_client_gets_the_same_results_with_its_defaults(triton, compression):
    expected = results_of([{"title": text} for text in TEXTS])
    response = triton.infer(
        "intent", [tensor("text", TEXTS)], request_id="7", request_compression_algorithm=compression
    )
    assert list(map(json.loads, response.as_numpy("result"))) == expected
    assert response.as_numpy("label").tolist() == [b"informational", b"conversational", b""]
    scores = [expected[0]["scores"]["informational"], expected[1]["scores"]["conversational"], 0]
    assert response.as_numpy("score").tolist() == scores
    assert response.get_response()["id"] == "7"
    assert response.get_response()["model_version"] == expected[0]["model"]


def test_the_manuals_example_runs(starters, capsys):
    (example,) = re.findall(r"^```py\n(.*?)^```", MANUAL.read_text(), re.MULTILINE | re.DOTALL)
    exec(example.replace("localhost:8000", f"127.0.0.1:{starters.port}"), {})
    assert capsys.readouterr().out.startswith("[b'informational'] [0.")


def test_binary_and_json_tensors_mix_and_outputs_keep_the_shape(triton):
    bodies = ["It blinks red all day.", "", "I ask because I would like to know."]
    inputs = [tensor("body", [[body] for body in bodies]), tensor("text", [[text] for text in TEXTS], is_binary=False)]
    outputs = [InferRequestedOutput("score", binary_data=False), InferRequestedOutput("result")]
    response = triton.infer("intent", inputs, outputs=outputs)
    expected = results_of([{"title": text, "body": body} for text, body in zip(TEXTS, bodies, strict=True)])
    assert [json.loads(result) for (result,) in response.as_numpy("result")] == expected
    assert response.as_numpy("score").shape == (3, 1)
    assert "data" in response.get_output("score")
    assert response.as_numpy("label") is None


def test_tritons_client_reads_health_metadata_and_errors(triton):
    assert triton.is_server_live() and triton.is_server_ready()
    assert triton.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    metadata = triton.get_model_metadata("intent")
    assert [described["name"] for described in metadata["inputs"]] == ["text", "body"]
    assert [described["name"] for described in metadata["outputs"]] == ["label", "score", "result"]
    (version,) = metadata["versions"]
    assert triton.is_model_ready("intent") and triton.is_model_ready("intent", version)
    assert not triton.is_model_ready("intent", "1") and not triton.is_model_ready("nonesuch")
    assert triton.infer("intent", [tensor("text", [])], version).as_numpy("label").shape == (0,)
    with pytest.raises(InferenceServerException, match=r"\[404\] only the live version"):
        triton.infer("intent", [tensor("text", TEXTS)], "1")
    with pytest.raises(InferenceServerException, match=r"\[400\] element 0 of `text` is not UTF-8"):
        triton.infer("intent", [tensor("text", [b"caf\xe9"])])


@pytest.mark.parametrize(
    ("task", "inputs", "title_and_body"),
    [
        ("echo", [in_json(data=["Hello"])], "|Hello"),
        ("echo", [in_json(data=["Hello"]), in_json("body", ["there"])], "Hello|there"),
        ("queue", [in_json(data=[["Hello"]], shape=[1, 1])], "Hello|"),
        ("queue", [in_json(data=["Hello"]), in_json("body", ["there"])], "Hello|there"),
    ],
)
def test_plain_json_is_answered_in_json_and_text_is_the_kinds_first(serve_echoes, task, inputs, title_and_body):
    label, score, _ = serve_echoes().ask(f"/v2/models/{task}/infer", {"inputs": inputs}).json["outputs"]
    assert (label["data"], score["data"]) == ([title_and_body], [0.75])


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        (b"oops", 400, "JSON is malformed"),
        ({}, 400, "missing required field `inputs`"),
        ({"inputs": []}, 400, "the inputs must be `text`"),
        ({"inputs": [in_json("prompt")]}, 400, "the inputs must be `text`"),
        ({"inputs": [in_json(), in_json()]}, 400, "each once"),
        ({"inputs": [in_json(datatype="FP32")]}, 400, "must be BYTES"),
        ({"inputs": [in_json(data=[1.5])]}, 400, "$.inputs[0].data[0]"),
        ({"inputs": [in_json(shape=[2])]}, 400, "does not fit its shape, [2]"),
        ({"inputs": [in_json(shape=[-1])]}, 400, "$.inputs[0].shape[0]"),
        ({"inputs": [in_json(shape=[2**40, 2**40])]}, 413, "10,000 events"),
        ({"inputs": [in_json() | {"data": None}]}, 400, "needs `data`"),
        ({"inputs": [in_json(), in_json("body", ["a", "b"])]}, 400, "the same number"),
        ({"inputs": [in_json(data=["Why so?", " "])]}, 422, "event 1: its `text` is blank"),
        ({"inputs": [in_json()], "outputs": [{"name": "logits"}]}, 400, "label, score, result"),
        ({"inputs": [in_json()], "outputs": [{"name": "score", "parameters": {"classification": 2}}]}, 400, "support"),
    ],
)
def test_a_bad_request_is_told_the_cause(starters, request_, status, words):
    answer = starters.ask(INFER, request_)
    assert answer.status == status
    assert words in answer.json["error"]


@pytest.mark.parametrize(
    ("size", "binary", "json_length", "words"),
    [
        (9, b"\3\0\0\0Why", None, "the body ends within `text`"),
        (7, b"\3\0\0\0Why?", None, "belong to no input"),
        (7, b"\4\0\0\0Why", None, "runs past"),
        (2, b"\0\0", None, "runs past"),
        (12, bytes(12), None, "does not fit its shape"),
        (7, b"\3\0\0\0Why", "-1", "a number of bytes"),
        (7, b"\3\0\0\0Why", "9999", "a number of bytes"),
    ],
)
def test_damaged_binary_tensors_are_told_the_cause(starters, size, binary, json_length, words):
    described = {"name": "text", "shape": [1], "datatype": "BYTES", "parameters": {"binary_data_size": size}}
    head = json.dumps({"inputs": [described]}).encode()
    answer = starters.ask(INFER, head + binary, {"Inference-Header-Content-Length": json_length or len(head)})
    assert answer.status == 400
    assert words in answer.json["error"]
