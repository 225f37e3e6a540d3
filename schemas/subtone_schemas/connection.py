"""How to reach and log in to other services. Every Kafka client is built from `KafkaSettings`."""

import re
import ssl
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, FilePath, SecretStr, model_validator

from subtone_schemas.errors import SubtoneError
from subtone_schemas.section import Section

AWS_IAM = "AWS_MSK_IAM"
AwsRegion = Annotated[str, Field(pattern=r"^[a-z]+(-[a-z]+)+-\d+$")]
# RFC 7628 allows only letters in a name, and keeps `auth` for the token.
_SASL_EXTENSION = re.compile(r"(?!auth=)([A-Za-z]+)=([ -~]+)")


class Login(NamedTuple):
    username: str
    password: str


class Credentials(Section):
    """TLS files and a login. Each secret may instead come from the file that `<name>_file` names."""

    secret_names: ClassVar[tuple[str, ...]] = ("password", "key_password")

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
        for name in cls.secret_names:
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
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"] | None = None
    token_file: FilePath | None = None
    token_url: str | None = None
    token_scope: str | None = None
    sasl_extensions: str | None = None
    """Such as `logicalCluster=lkc-1,identityPoolId=pool-1`. A table's names would lose their case in a variable."""
    aws_region: AwsRegion | None = None
    compress: bool = True
    """Whether dead letters, and their replays, are sent with gzip."""
    require_offsets: bool = False
    """Whether a role stops in place of reading a topic from its start, when its group has no offsets there."""

    @property
    def uses_token(self) -> bool:
        return self.sasl_mechanism in ("OAUTHBEARER", AWS_IAM)

    @property
    def extensions(self) -> dict[str, str]:
        if not self.sasl_extensions:
            return {}
        extensions = {}
        for pair in self.sasl_extensions.split(","):
            extension = _SASL_EXTENSION.fullmatch(pair.strip())
            if not extension:
                raise ValueError("sasl_extensions must be like logicalCluster=lkc-1,identityPoolId=pool-1")
            name, value = extension.groups()
            extensions[name] = value
        return extensions

    @property
    def compression_type(self) -> str | None:
        return "gzip" if self.compress else None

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
        elif self.sasl_mechanism == AWS_IAM:
            if has_secret or not self.aws_region:
                raise ValueError(f"{AWS_IAM} needs aws_region, and takes no password or token")
        elif self.sasl_mechanism and not self.login:
            raise ValueError(f"{self.sasl_mechanism} needs username and password (or password_file)")
        if self.aws_region and self.sasl_mechanism != AWS_IAM:
            raise ValueError(f"aws_region is for the sasl_mechanism {AWS_IAM}")
        if self.extensions and self.sasl_mechanism != "OAUTHBEARER":
            raise ValueError("sasl_extensions are for the sasl_mechanism OAUTHBEARER")
        if (self.ca_file or self.cert_file) and not self.protocol.endswith("SSL"):
            raise ValueError(f"certificates are set, but {self.protocol} would not use them")
        return self


class RegistrySettings(Credentials):
    """`[registry]`: a Confluent-compatible schema registry."""

    url: str | None = None
