"""The messages of the Open Inference Protocol, and its tensors in JSON or in Triton's binary form."""

import math
import struct
from collections.abc import Sequence
from http import HTTPStatus
from typing import Annotated, Any

import msgspec

from subtone_workers.roles.serve.replies import RequestError

BYTES = "BYTES"
FP64 = "FP64"
JSON_LENGTH_HEADER = "Inference-Header-Content-Length"
"""With binary tensors, it says how much of the body is JSON. The tensors follow, in their order."""
_ELEMENT_LENGTH = struct.Struct("<I")

Size = Annotated[int, msgspec.Meta(ge=0)]
Shape = Annotated[list[Size], msgspec.Meta(max_length=8)]


class TensorParameters(msgspec.Struct):
    binary_data_size: Size | None = None


class InputTensor(msgspec.Struct):
    """`data` is flat, or has a list for each row. A binary tensor has `binary_data_size` in its place."""

    name: str
    shape: Shape
    datatype: str
    data: list[str | list[str]] | None = None
    parameters: TensorParameters | None = None


class OutputParameters(msgspec.Struct):
    binary_data: bool | None = None
    classification: int = 0
    shared_memory_region: str = ""


class RequestedOutput(msgspec.Struct):
    name: str
    parameters: OutputParameters | None = None


class RequestParameters(msgspec.Struct):
    binary_data_output: bool = False


class InferenceRequest(msgspec.Struct):
    inputs: list[InputTensor]
    id: str | None = None
    outputs: list[RequestedOutput] | None = None
    parameters: RequestParameters | None = None


class OutputTensor(msgspec.Struct, omit_defaults=True):
    name: str
    shape: list[int]
    datatype: str
    data: list[str | float] | None = None
    parameters: TensorParameters | None = None


class InferenceResponse(msgspec.Struct, omit_defaults=True):
    model_name: str
    model_version: str
    outputs: list[OutputTensor]
    id: str | None = None


class TensorMetadata(msgspec.Struct, omit_defaults=True):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(msgspec.Struct):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(msgspec.Struct):
    name: str
    version: str
    extensions: list[str]


def bad_request(message: str) -> RequestError:
    return RequestError(HTTPStatus.BAD_REQUEST, "bad_inference_request", message)


def read_texts(tensors: Sequence[InputTensor], binary_part: memoryview) -> dict[str, list[str]]:
    """Return the elements of each tensor, by its name."""
    texts_by_name = {}
    for tensor in tensors:
        if tensor.datatype != BYTES:
            raise bad_request(f"the datatype of `{tensor.name}` must be {BYTES}")
        count = math.prod(tensor.shape)
        binary_size = (tensor.parameters or TensorParameters()).binary_data_size
        if binary_size is None:
            texts = _json_elements(tensor)
        elif binary_size > len(binary_part):
            raise bad_request(f"the body ends within `{tensor.name}`; check binary_data_size and {JSON_LENGTH_HEADER}")
        else:
            texts = _binary_elements(tensor.name, binary_part[:binary_size], count)
            binary_part = binary_part[binary_size:]
        if len(texts) != count:
            raise bad_request(f"the number of elements of `{tensor.name}` does not fit its shape, {tensor.shape}")
        texts_by_name[tensor.name] = texts
    if binary_part:
        raise bad_request(f"the body has {len(binary_part):,} bytes that belong to no input")
    return texts_by_name


def _json_elements(tensor: InputTensor) -> list[str]:
    if tensor.data is None:
        raise bad_request(f"`{tensor.name}` needs `data`, or else binary_data_size")
    texts = []
    for text_or_row in tensor.data:
        if isinstance(text_or_row, str):
            texts.append(text_or_row)
        else:
            texts += text_or_row
    return texts


def _binary_elements(name: str, content: memoryview, count: int) -> list[str]:
    """Each element follows its length. One more than `count` is enough to show that there are too many."""
    texts: list[str] = []
    while content and len(texts) <= count:
        end = _ELEMENT_LENGTH.size + int.from_bytes(content[: _ELEMENT_LENGTH.size], "little")
        if end > len(content):
            raise bad_request(f"element {len(texts)} of `{name}` runs past the tensor's binary_data_size")
        try:
            texts.append(str(content[_ELEMENT_LENGTH.size : end], "utf-8"))
        except UnicodeDecodeError:
            raise bad_request(f"element {len(texts)} of `{name}` is not UTF-8") from None
        content = content[end:]
    return texts


def to_binary(datatype: str, elements: Sequence[Any]) -> bytes:
    if datatype == FP64:
        return struct.pack(f"<{len(elements)}d", *elements)
    parts = []
    for text in elements:
        encoded = text.encode()
        parts += [_ELEMENT_LENGTH.pack(len(encoded)), encoded]
    return b"".join(parts)
