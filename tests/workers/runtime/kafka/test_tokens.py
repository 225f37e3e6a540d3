import pytest

from subtone_schemas.connection import KafkaSettings
from subtone_workers.runtime.kafka.tokens import fetch_token
from tests.support.servers import http_server


@pytest.mark.parametrize("answer", [(503, b"{}"), (200, b"{}"), (200, b"<html>")])
def test_a_token_service_that_fails_counts_as_a_failed_connection(answer):
    with http_server(lambda request: answer) as url:
        kafka = KafkaSettings(sasl_mechanism="OAUTHBEARER", token_url=url, username="id", password="secret")
        with pytest.raises(ConnectionError, match="token_url"):
            fetch_token(kafka)
