from pathlib import Path

import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.json_schema import schema_files
from subtone_schemas.loading import load_settings


def test_flags_beat_variables_and_variables_beat_the_file(monkeypatch):
    Path("subtone.toml").write_text(
        '\ufeffbroker = "file:1"\r\ngroup = "file"\r\n[topics]\r\nalerts = "a"\r\nfeedback = "f"'
    )
    monkeypatch.setenv("SUBTONE_BROKER", "variable:1")
    monkeypatch.setenv("SUBTONE_TOPICS__ALERTS", "b")
    settings = load_settings(broker=None)
    assert (settings.broker, settings.group, settings.topics.alerts, settings.topics.feedback) == (
        "variable:1",
        "file",
        "b",
        "f",
    )
    assert load_settings(broker="flag:1").broker == "flag:1"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('brokr = "x"', "brokr"),
        ("broker = ", "not valid TOML"),
        ('[kafka]\npasword = "hunter2"', "kafka.pasword"),
        ('[kafka]\nusername = "u"\npassword = "hunter2"', "needs sasl_mechanism"),
        ('[kafka]\nsasl_mechanism = "PLAIN"\npassword = "hunter2"', "needs username"),
        ('[kafka]\npassword_file = "absent"', "absent"),
        ('[input.article.fields]\nheadline = "a"', "the fields are id, title"),
        ('[topics]\narticles_labeled = "articles.raw"', "its own output"),
    ],
)
def test_bad_settings_name_the_cause_and_no_secret(content, cause):
    Path("subtone.toml").write_text(content)
    with pytest.raises(SubtoneError, match=cause) as raised:
        load_settings()
    assert "hunter2" not in str(raised.value)


def test_a_login_goes_over_tls_by_default_and_its_secret_is_masked():
    Path("secret").write_text("hunter2\n")
    settings = load_settings(kafka={"sasl_mechanism": "PLAIN", "username": "u", "password_file": "secret"})
    assert (settings.kafka.protocol, settings.kafka.login) == ("SASL_SSL", ("u", "hunter2"))
    assert "hunter2" not in repr(settings)


def test_the_published_json_schemas_are_current():
    published = {path.name: path.read_text() for path in (Path(__file__).parents[2] / "schemas/json").iterdir()}
    assert published == schema_files(), "run `make schemas`"
