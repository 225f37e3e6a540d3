"""Gets the token of an OAuth or IAM login. It is got anew for each connection, so it may be rotated or expire."""

import base64
import json
import urllib.parse
import urllib.request

from subtone_schemas.connection import AWS_IAM, KafkaSettings
from subtone_workers.core.extras import needing_extra

_TIMEOUT_SECONDS = 10


class TokenError(ConnectionError):
    """Kafka's clients try again after a failed connection. Any other error would end one of their tasks unseen."""


def check_libraries(kafka: KafkaSettings) -> None:
    if kafka.sasl_mechanism == AWS_IAM:
        with needing_extra("aws"):
            import aws_msk_iam_sasl_signer.MSKAuthTokenProvider  # noqa: F401


def fetch_token(kafka: KafkaSettings) -> str:
    if kafka.sasl_mechanism == AWS_IAM:
        return _sign_token(kafka)
    if kafka.token_file:
        return kafka.token_file.read_text(encoding="utf-8-sig").strip()
    try:
        return _request_token(kafka)
    except OSError as error:
        raise TokenError(f"no token from token_url: {error}") from None
    except Exception as error:
        raise TokenError(f"the answer from token_url holds no access_token ({type(error).__name__})") from None


def _sign_token(kafka: KafkaSettings) -> str:
    from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token

    try:
        token, _expires_at = generate_auth_token(kafka.aws_region)
    except Exception as error:
        cause = type(error).__name__
        raise TokenError(f"no AWS credentials in the usual variables, files or role ({cause})") from None
    return str(token)


def _request_token(kafka: KafkaSettings) -> str:
    """Ask the token endpoint, with OAuth's client credentials grant."""
    assert kafka.token_url and kafka.login
    form = {"grant_type": "client_credentials"}
    if kafka.token_scope:
        form["scope"] = kafka.token_scope
    request = urllib.request.Request(kafka.token_url, urllib.parse.urlencode(form).encode())
    login = ":".join(map(urllib.parse.quote_plus, kafka.login))
    encoded_login = base64.b64encode(login.encode()).decode()
    request.add_unredirected_header("Authorization", f"Basic {encoded_login}")
    context = kafka.ssl_context()
    context.load_default_certs()
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS, context=context) as response:
        return str(json.load(response)["access_token"])
