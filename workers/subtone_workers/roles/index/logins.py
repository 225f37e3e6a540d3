"""The headers that log a request in, for the logins that the connection's pool does not add by itself."""

from collections.abc import Callable
from typing import Any

from opensearchpy import Urllib3AWSV4SignerAuth

from subtone_schemas.command_settings import IndexSettings
from subtone_schemas.errors import SubtoneError, TryAgainError
from subtone_workers.core.extras import needing_extra

LoginHeaders = Callable[[str, str, bytes | None], dict[str, str]]
"""Takes a request's method, URL and body."""


def login_headers(settings: IndexSettings) -> LoginHeaders:
    if settings.aws_region:
        return _AwsSigner(settings.aws_region)
    headers = {}
    if settings.api_key:
        headers["authorization"] = f"ApiKey {settings.api_key.get_secret_value()}"
    return lambda method, url, body: headers


def login_advice(settings: IndexSettings) -> str:
    if settings.aws_region:
        return "check [index] aws_region, the AWS credentials and the domain's access policy"
    if settings.api_key:
        return "check [index] api_key"
    return "check [index] username and password"


class _AwsSigner:
    """Signs with Signature Version 4. The credentials of a role are renewed before they expire."""

    def __init__(self, region: str) -> None:
        with needing_extra("aws"):
            from botocore.exceptions import BotoCoreError
            from botocore.session import Session
        try:
            credentials = Session().get_credentials()
        except BotoCoreError as error:
            raise SubtoneError(f"the AWS credentials cannot be read: {error}") from None
        if credentials is None:
            raise SubtoneError("[index] aws_region needs AWS credentials, in the usual variables, files or role")
        self._sign: Any = Urllib3AWSV4SignerAuth(credentials, region)

    def __call__(self, method: str, url: str, body: bytes | None) -> dict[str, str]:
        try:
            return dict(self._sign(method, url, body))
        except Exception as error:
            raise TryAgainError(f"the AWS credentials could not be renewed ({type(error).__name__})") from None
