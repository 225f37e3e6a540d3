import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.serve_settings import ServeSettings
from subtone_workers.roles.serve.access import Access, read_token
from subtone_workers.roles.serve.openapi import OPERATIONS
from subtone_workers.roles.serve.replies import RequestError

ECHO = "/v1/label?task=echo"
TEXT = [{"text": "Hello"}]
TOKEN = "correct-horse"
PROBES = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.7", "pod.example", "localhost.example"])
def test_off_loopback_a_token_is_needed_unless_told_otherwise(host):
    with pytest.raises(SubtoneError, match="needs a token"):
        Access(ServeSettings(host=host), token=None)
    assert Access(ServeSettings(host=host), TOKEN).needs_token
    anonymous = Access(ServeSettings(host=host, allow_anonymous=True), token=None)
    anonymous.check({"Host": "subtone-serve:8000"})
    with pytest.raises(RequestError, match="no web page"):
        anonymous.check({"Host": "subtone-serve:8000", "Origin": "https://page.example"})


def test_a_container_that_is_told_its_names_refuses_others():
    access = Access(ServeSettings(host="0.0.0.0", allow_anonymous=True, allowed_hosts=["serve"]), token=None)
    access.check({"Host": "serve:8000"})
    with pytest.raises(RequestError, match="Host header"):
        access.check({"Host": "page.example:8000"})


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "::1", "localhost"])
def test_on_loopback_none_is_needed(host):
    assert not Access(ServeSettings(host=host), token=None).needs_token


def test_a_token_file_is_read_as_editors_save_it_and_an_empty_one_is_no_open_door(tmp_path):
    path = tmp_path / "token"
    path.write_bytes(b"\xef\xbb\xbfcorrect-horse\r\n")
    assert read_token(ServeSettings(token_file=path)) == TOKEN
    path.write_text("\n")
    for settings in (ServeSettings(token_file=path), ServeSettings(token=""), ServeSettings(token="two words")):
        with pytest.raises(SubtoneError, match="one word"):
            read_token(settings)


def test_the_token_guards_every_path_but_the_probes(serve_echoes):
    server = serve_echoes(token=TOKEN, allow_anonymous=True)
    for operation in OPERATIONS:
        answer = server.ask(operation.path.format(task="echo", version="one"), TEXT if operation.request else None)
        assert answer.status == (200 if operation.path in PROBES else 401), operation.path
    for wrong in (TOKEN, f"Basic {TOKEN}", "Bearer", f"Bearer {TOKEN}s", "Bearer caf\xe9"):
        answer = server.ask(ECHO, TEXT, {"Authorization": wrong})
        assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    right = {"Authorization": f"bearer {TOKEN}", "Host": "ingress.example"}
    assert server.ask(ECHO, TEXT, right).status == 200
    assert server.ask("/openapi.json", headers=right).json["security"] == [{"token": []}]


def test_a_malformed_header_does_not_put_the_token_in_the_log(serve_echoes, caplog):
    server = serve_echoes(token=TOKEN)
    for value in (f"Bearer {TOKEN}\x01", f"Bearer {TOKEN}{'=' * 9000}"):
        assert server.ask(ECHO, TEXT, {"Authorization": value}).status == 400
    assert "Error handling request" in caplog.text
    assert TOKEN not in caplog.text


def test_without_a_token_web_pages_and_rebound_names_are_refused(serve_echoes):
    server = serve_echoes(allowed_hosts=["Proxy.example"])
    for origin in ("https://page.example", "null", "http://localhost:3000", "http://proxy.example.page.example"):
        assert server.ask(ECHO, TEXT, {"Origin": origin}).refusal == (403, "forbidden_origin")
    for host in ("page.example:8000", "localhost.page.example", "127.0.0.1.page.example"):
        assert server.ask("/metrics", headers={"Host": host}).refusal == (403, "forbidden_host")
    for host in ("LOCALHOST:8000", "[::1]:8000", "[::1]", "127.0.0.1", "proxy.example:443"):
        assert server.ask(ECHO, TEXT, {"Host": host}).status == 200
    assert server.ask(ECHO, TEXT, {"Host": "proxy.example", "Origin": "https://proxy.example"}).status == 200
