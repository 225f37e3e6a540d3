from pathlib import Path

import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.loading import load_settings

LOGIN = {"username": "u", "password": "hunter2"}
OAUTH = {"sasl_mechanism": "OAUTHBEARER", "token_url": "https://login.example.com", **LOGIN}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kafka": {"sasl_mechanism": "AWS_MSK_IAM"}}, "needs aws_region"),
        ({"kafka": {"sasl_mechanism": "AWS_MSK_IAM", "aws_region": "eu-west-1", **LOGIN}}, "takes no password"),
        ({"kafka": {"sasl_mechanism": "AWS_MSK_IAM", "aws_region": "eu-west-1a"}}, "aws_region"),
        ({"kafka": {"aws_region": "eu-west-1"}}, "AWS_MSK_IAM"),
        ({"kafka": {"sasl_extensions": "a=b"}}, "OAUTHBEARER"),
        ({"kafka": OAUTH | {"sasl_extensions": "extension_logicalCluster=lkc-1"}}, "must be like"),
        ({"kafka": OAUTH | {"sasl_extensions": "a=b\1auth=Bearer x"}}, "must be like"),
        ({"index": {"api_key": "id:hunter2"}}, "encoded"),
        ({"index": {"api_key": "hunter2", **LOGIN}}, "one login"),
    ],
)
def test_a_login_whose_parts_do_not_fit_is_refused_without_its_secret(settings, cause):
    with pytest.raises(SubtoneError, match=cause) as raised:
        load_settings(**settings)
    assert "hunter2" not in str(raised.value)


def test_an_api_key_may_come_from_a_file_and_is_masked():
    Path("key").write_text("hunter2=\r\n")
    settings = load_settings(index={"api_key_file": "key"})
    assert settings.index.api_key.get_secret_value() == "hunter2="
    assert "hunter2" not in repr(settings)
