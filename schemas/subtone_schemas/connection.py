"""How to reach and log in to other services. Every Kafka client is built from `KafkaSettings`."""

import ssl
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import FilePath, SecretStr, model_validator

from subtone_schemas.errors import SubtoneError
from subtone_schemas.section import Section


class Login(NamedTuple):
    username: str
    password: str


class Credentials(Section):
    """TLS files and a login. Each secret may instead come from the file that `<name>_file` names."""

    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    key_password: SecretStr | None = None
    username: str | None = None
    password: SecretStr | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_secret_files(cls, values: dict[str, Any]) -> dict[str, Any]:
        values = dict(values)
        for name in ("password", "key_password"):
            if path := values.pop(f"{name}_file", None):
                values[name] = Path(path).read_text(encoding="utf-8-sig").rstrip("\r\n")
        return values

    @property
    def login(self) -> Login | None:
        if not (self.username and self.password):
            return None
        return Login(self.username, self.password.get_secret_value())

    def ssl_context(self) -> ssl.SSLContext:
        """Return a context that checks the server's certificate and name."""
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                # An empty password makes an encrypted key fail, where none would prompt on the terminal.
                password = self.key_password.get_secret_value() if self.key_password else ""
                context.load_cert_chain(self.cert_file, self.key_file, password)
        except ssl.SSLError as error:
            raise SubtoneError(
                f"TLS: ca_file, cert_file and key_file must be PEM files, and key_password must open the key: {error}"
            ) from error
        return context


class KafkaSettings(Credentials):
    """`[kafka]`. With OAUTHBEARER, give `token_file`, or `token_url` with the client's id and secret as the login."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    token_file: FilePath | None = None
    token_url: str | None = None
    token_scope: str | None = None

    @property
    def protocol(self) -> str:
        """The protocol as set or else as implied. A login goes over TLS unless the user says otherwise."""
        if self.security_protocol:
            return self.security_protocol
        if self.sasl_mechanism:
            return "SASL_SSL"
        if self.ca_file or self.cert_file:
            return "SSL"
        return "PLAINTEXT"

    @model_validator(mode="after")
    def _check_parts_fit(self) -> Self:
        has_secret = self.password or self.token_file
        has_mechanism = bool(self.sasl_mechanism)
        if self.protocol.startswith("SASL") != has_mechanism or (has_secret and not has_mechanism):
            raise ValueError("a login needs sasl_mechanism, and a security_protocol that starts with SASL or none")
        if self.sasl_mechanism == "OAUTHBEARER":
            if not (self.token_file or (self.token_url and self.login)):
                raise ValueError("OAUTHBEARER needs token_file, or token_url with username and password")
        elif self.sasl_mechanism and not self.login:
            raise ValueError(f"{self.sasl_mechanism} needs username and password (or password_file)")
        if (self.ca_file or self.cert_file) and not self.protocol.endswith("SSL"):
            raise ValueError(f"certificates are set, but {self.protocol} would not use them")
        return self


class RegistrySettings(Credentials):
    """`[registry]`: a Confluent-compatible schema registry."""

    url: str | None = None
