"""One secured Apache Kafka, with a listener for each way to log in, and ACLs on."""

import base64
import json
import time
from types import SimpleNamespace

import pytest
import trustme
from confluent_kafka.admin import AclBinding

from deploy.kafka.broker import LocalKafka, free_port, missing_tools
from tests.support.servers import http_server, require
from tests.support.streams import drain, questions, run_in_process, start_worker

PASSWORD = "correct-horse-battery"
PROTOCOLS = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", "LOGIN": "SASL_SSL", "MUTUAL": "SSL"}
MODULES = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("secured")


@pytest.fixture(scope="module")
def kafka(folder):
    require(missing_tools())
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    for name, identity in (("server", "127.0.0.1"), ("client", "worker.example")):
        write_key_and_certificate(authority.issue_cert(identity, common_name="worker"), folder / f"{name}.pem")
    (folder / "password").write_text(PASSWORD + "\n")
    settings = {
        "listener.security.protocol.map": ",".join(map(":".join, PROTOCOLS.items())),
        "auto.create.topics.enable": "false",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "ssl.principal.mapping.rules": "RULE:.*CN=([a-z]+).*/$1/,DEFAULT",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        "listener.name.login.plain.sasl.jaas.config": (
            f'{MODULES}.plain.PlainLoginModule required user_worker="{PASSWORD}";'
        ),
        "listener.name.login.scram-sha-512.sasl.jaas.config": f"{MODULES}.scram.ScramLoginModule required;",
        "listener.name.login.oauthbearer.sasl.jaas.config": (
            f'{MODULES}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";'
        ),
    }
    scram = ["--add-scram", f"SCRAM-SHA-512=[name=worker,password={PASSWORD}]"]
    with LocalKafka(folder, settings=settings, listeners=["LOGIN", "MUTUAL"], format_options=scram) as broker:
        yield broker


@pytest.fixture
def secured(kafka, folder):
    return SimpleNamespace(kafka=kafka, folder=folder)


def write_key_and_certificate(issued, path):
    from cryptography.hazmat.primitives import serialization as forms

    key = forms.load_pem_private_key(issued.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    path.write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())


def grant(rig, *, but=None):
    topics = rig.topics
    rights = [("topic", topics.questions_raw, "read"), ("group", rig.group, "read")]
    rights += [("topic", topics.questions_labeled, "write"), ("topic", topics.dead_letter, "write")]
    acls = [
        AclBinding(kind, name, "literal", "User:worker", "*", act, "allow") for kind, name, act in rights if name != but
    ]
    for created in rig.admin.create_acls(acls).values():
        created.result()


def connect(secured, listener, **options):
    options = {"ca_file": secured.folder / "ca.pem", **options}
    environment = {f"SUBTONE_KAFKA__{name.upper()}": str(value) for name, value in options.items()}
    return environment | {"SUBTONE_BROKER": f"127.0.0.1:{secured.kafka.ports[listener]}"}


def scram(secured, **options):
    return connect(
        secured, "LOGIN", **{"sasl_mechanism": "SCRAM-SHA-512", "username": "worker", "password": PASSWORD} | options
    )


def encode_token_part(part):
    return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")


def issue_token(request):
    assert request.body == b"grant_type=client_credentials"
    assert request.headers["Authorization"] == f"Basic {base64.b64encode(f'worker:{PASSWORD}'.encode()).decode()}"
    now = int(time.time())
    header = encode_token_part({"alg": "none"})
    claims = encode_token_part({"sub": "worker", "iat": now - 5, "exp": now + 600})
    token = f"{header}.{claims}."
    return 200, json.dumps({"access_token": token}).encode()


@pytest.mark.parametrize("way", ["SCRAM-SHA-512", "PLAIN", "OAUTHBEARER", "mutual TLS"])
def test_a_worker_runs_with_only_the_acls_that_doctor_prints(secured, rig, way, caplog):
    grant(rig)
    rig.send(rig.topics.questions_raw, [*questions(range(10)), ("a", b"bad")])
    with http_server(issue_token) as url:
        login = {
            "sasl_mechanism": way,
            "username": "worker",
            "password_file": secured.folder / "password",
            "token_url": url,
        }
        mutual = connect(secured, "MUTUAL", cert_file=secured.folder / "client.pem")
        environment = mutual if way == "mutual TLS" else connect(secured, "LOGIN", **login)
        worker = start_worker(rig, **environment)
        doctor = run_in_process(rig, "doctor", "--task", "intent", **environment)
        tail = run_in_process(rig, "tail", rig.topics.questions_raw, "--no-follow", **environment)
        assert sorted(drain(rig)) == list(range(10))
    assert tail.stdout.count("\n") == 11
    assert doctor.exit_code == 0, doctor.stdout
    assert PASSWORD not in worker.log + doctor.stdout + doctor.stderr + caplog.text


def failed_checks(rig, environment, task="intent"):
    doctor = run_in_process(rig, "doctor", "--task", task, **environment)
    assert doctor.exit_code == 1
    return {line.split()[1] for line in doctor.stdout.splitlines() if line.startswith("FAIL")}


def test_doctor_tells_problems_apart(secured, rig):
    grant(rig)
    # A name with an empty label fails in the resolver, without a query leaving the machine.
    assert failed_checks(rig, {"SUBTONE_BROKER": "no..such.invalid:9092"}) == {"DNS"}
    assert failed_checks(rig, {"SUBTONE_BROKER": f"127.0.0.1:{free_port()}"}) == {"connection"}
    assert failed_checks(rig, scram(secured, ca_file=secured.folder / "other-ca.pem")) == {"TLS"}
    assert failed_checks(rig, connect(secured, "MUTUAL")) == {"TLS"}
    assert failed_checks(rig, {"SUBTONE_BROKER": scram(secured)["SUBTONE_BROKER"]}) == {"TLS"}
    assert failed_checks(rig, scram(secured, password="wrong")) == {"login"}
    assert failed_checks(rig, connect(secured, "LOGIN")) == {"login"}
    assert failed_checks(rig, scram(secured), task="unheard-of") == {"model"}
    rig.admin.delete_topics([rig.topics.dead_letter])[rig.topics.dead_letter].result()
    assert failed_checks(rig, scram(secured)) == {"topic"}


@pytest.mark.parametrize("missing", ["group", "questions_raw", "questions_labeled"])
def test_a_missing_acl_ends_the_worker_and_doctor_names_it(secured, rig, missing):
    grant(rig, but=rig.group if missing == "group" else getattr(rig.topics, missing))
    rig.send(rig.topics.questions_raw, questions(range(10)))
    worker = start_worker(rig, **scram(secured))
    assert worker.popen.wait(60) == 1
    assert "AuthorizationFailed" in worker.log
    assert rig.committed(rig.topics.questions_raw) == 0
    assert failed_checks(rig, scram(secured)) == {"ACL"}
