import hashlib
import hmac
import re
import time
from urllib.parse import quote

import pytest

from subtone_schemas.command_settings import IndexSettings
from subtone_schemas.errors import SubtoneError
from subtone_workers.roles.index.connection import Connection
from tests.support.servers import http_server

SECRET = "made-up secret"
AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=made-up/(\S+), SignedHeaders=(\S+), Signature=(\w+)")


def has_valid_signature(request):
    """Work out Signature Version 4 from the request as it arrived."""
    scope, names, signature = AUTHORIZATION.fullmatch(request.headers["Authorization"]).groups()
    path, _, query = request.path.partition("?")
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    canonical = [request.command, quote(path), query, headers, names, hashlib.sha256(request.body).hexdigest()]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    to_sign = "\n".join(["AWS4-HMAC-SHA256", request.headers["X-Amz-Date"], scope, digest])
    key = f"AWS4{SECRET}".encode()
    for part in (*scope.split("/"), to_sign):
        key = hmac.digest(key, part.encode(), "sha256")
    has_session = request.headers["X-Amz-Security-Token"] == "session"
    return key.hex() == signature and has_session and scope.endswith("/eu-west-1/es/aws4_request")


def domain(request):
    if has_valid_signature(request):
        return 200, b"{}"
    return 403, b'{"message":"The signature does not match"}'


def test_each_request_is_signed_for_aws(monkeypatch):
    login = {"ACCESS_KEY_ID": "made-up", "SECRET_ACCESS_KEY": SECRET, "SESSION_TOKEN": "session"}
    for name, value in (login | {"EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with http_server(domain) as url:
        connection = Connection(IndexSettings(url=f"{url}/search", aws_region="eu-west-1"), "a")
        assert connection.request("GET", "/a-%2A/_settings?flat_settings=true", action="read") == b"{}"
        assert connection.request("POST", "/a/_bulk", b"{}\n", action="update", deadline=time.monotonic() + 60) == b"{}"
        with pytest.raises(SubtoneError, match=r"403 ; check \[index\] aws_region"):
            Connection(IndexSettings(url=url, aws_region="us-east-1"), "a").request("GET", "/", action="read")


def test_an_api_key_is_sent_as_elasticsearch_wants_it():
    with http_server(lambda request: (200 if request.headers["Authorization"] == "ApiKey a2V5" else 401, b"{}")) as url:
        assert Connection(IndexSettings(url=url, api_key="a2V5"), "a").request("GET", "/", action="read") == b"{}"
        with pytest.raises(SubtoneError, match=r"check \[index\] api_key"):
            Connection(IndexSettings(url=url, api_key="hunter2"), "a").request("GET", "/", action="read")
