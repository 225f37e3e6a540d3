"""A task as a model of the Open Inference Protocol: which inputs it takes, and which outputs it gives."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import msgspec

from subtone_schemas.errors import BadRecordError
from subtone_schemas.kinds import Kind
from subtone_schemas.labeled import LabeledEvent, Result
from subtone_workers.core.decoding.decoder import Decoded
from subtone_workers.core.runners.base import Runner
from subtone_workers.roles.serve.calls import Decoders
from subtone_workers.roles.serve.replies import Reply, check_event_count, json_reply
from subtone_workers.roles.serve.tensors import (
    BYTES,
    FP64,
    JSON_LENGTH_HEADER,
    InferenceRequest,
    InferenceResponse,
    ModelMetadata,
    OutputParameters,
    OutputTensor,
    RequestedOutput,
    TensorMetadata,
    TensorParameters,
    bad_request,
    read_texts,
    to_binary,
)

_ANY_LENGTH = [-1]
_KINDS_WITH_OPTIONAL_TITLE = ("text", "post")
_LENGTH = re.compile(r"[0-9]{1,12}")
_parse_request = msgspec.json.Decoder(InferenceRequest).decode


class Output(NamedTuple):
    datatype: str
    element_of: Callable[[Result], str | float]


def _score_of(result: Result) -> float:
    """An uncertain result has no label, but still a highest score."""
    if not result.scores:
        return 0.0
    if result.label is None:
        return max(result.scores.values())
    return result.scores.get(result.label, 0.0)


OUTPUTS = {
    "label": Output(BYTES, lambda result: result.label or ""),
    "score": Output(FP64, _score_of),
    "result": Output(BYTES, lambda result: msgspec.json.encode(result).decode()),
}
_ALL_OUTPUTS = [RequestedOutput(name) for name in OUTPUTS]


def model_metadata(runner: Runner[Any]) -> ModelMetadata:
    inputs = [TensorMetadata(name, BYTES, _ANY_LENGTH) for name in ("text", "body")]
    outputs = [TensorMetadata(name, output.datatype, _ANY_LENGTH) for name, output in OUTPUTS.items()]
    return ModelMetadata(runner.task, [runner.version], "subtone", inputs, outputs)


class InferCall:
    def __init__(self, body: bytes, json_length: str | None, runner: Runner[Any], kind: Kind, max_events: int) -> None:
        self.body = body
        self._json_length = json_length
        self._runner = runner
        self._is_text_a_title = kind.has_title and kind.name not in _KINDS_WITH_OPTIONAL_TITLE
        self._max_events = max_events

    def read(self, decoders: Decoders) -> Sequence[Decoded | BadRecordError]:
        json_part, binary_part = self._split_body()
        try:
            self._request = _parse_request(json_part)
        except (ValueError, RecursionError) as error:
            raise bad_request(f"the body is no inference request: {error}") from None
        _check_inputs(self._request, self._max_events)
        _check_outputs(self._request.outputs or ())

        tensors = read_texts(self._request.inputs, binary_part)
        records = map(self._record, tensors["text"], tensors.get("body", repeat("")))
        return list(map(_in_protocols_words, decoders.of_texts.decode_batch(records)))

    def write(self, labeled: Sequence[LabeledEvent]) -> Reply:
        results = [event.labels[self._runner.task] for event in labeled]
        (shape,) = [tensor.shape for tensor in self._request.inputs if tensor.name == "text"]
        response = InferenceResponse(self._runner.task, self._runner.version, [], self._request.id)
        binary_parts = []
        for requested in self._request.outputs or _ALL_OUTPUTS:
            output = OUTPUTS[requested.name]
            tensor = OutputTensor(requested.name, shape, output.datatype)
            elements = list(map(output.element_of, results))
            if self._is_wanted_in_binary(requested):
                binary_parts.append(to_binary(output.datatype, elements))
                tensor.parameters = TensorParameters(binary_data_size=len(binary_parts[-1]))
            else:
                tensor.data = elements
            response.outputs.append(tensor)

        reply = json_reply(response)
        if not binary_parts:
            return reply
        headers = {"Content-Type": "application/octet-stream", JSON_LENGTH_HEADER: str(len(reply.body))}
        return Reply(b"".join([reply.body, *binary_parts]), headers)

    def _split_body(self) -> tuple[memoryview, memoryview]:
        body = memoryview(self.body)
        if self._json_length is None:
            return body, body[:0]
        if not _LENGTH.fullmatch(self._json_length) or int(self._json_length) > len(body):
            raise bad_request(f"{JSON_LENGTH_HEADER} must be a number of bytes within the body")
        json_length = int(self._json_length)
        return body[:json_length], body[json_length:]

    def _record(self, text: str, body: str) -> dict[str, str]:
        # No output shows an id, and with one the decoder need not hash the text.
        if body or self._is_text_a_title:
            return {"id": "-", "title": text, "body": body}
        return {"id": "-", "body": text}

    def _is_wanted_in_binary(self, output: RequestedOutput) -> bool:
        if output.parameters and output.parameters.binary_data is not None:
            return output.parameters.binary_data
        return bool(self._request.parameters and self._request.parameters.binary_data_output)


def _check_inputs(request: InferenceRequest, max_events: int) -> None:
    if sorted(tensor.name for tensor in request.inputs) not in (["text"], ["body", "text"]):
        raise bad_request("the inputs must be `text`, and optionally `body`, each once")
    counts = {math.prod(tensor.shape) for tensor in request.inputs}
    if len(counts) > 1:
        raise bad_request("`text` and `body` must have the same number of elements")
    check_event_count(counts.pop(), max_events)


def _check_outputs(outputs: Sequence[RequestedOutput]) -> None:
    known_names = {output.name for output in outputs} & OUTPUTS.keys()
    if len(known_names) < len(outputs):
        raise bad_request(f"the outputs are {', '.join(OUTPUTS)}; ask for each at most once")
    for output in outputs:
        parameters = output.parameters or OutputParameters()
        if parameters.classification or parameters.shared_memory_region:
            raise bad_request("the extensions for classification and shared memory are not supported")


def _in_protocols_words(decoded: Decoded | BadRecordError) -> Decoded | BadRecordError:
    """The decoder would point to fields and settings, which these callers have nothing to do with."""
    if isinstance(decoded, BadRecordError) and decoded.reason == "no_text":
        return BadRecordError(decoded.reason, "its `text` is blank")
    return decoded
