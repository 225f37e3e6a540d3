import json
import re
import subprocess
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from benchmarks.programs import add_documents, ask
from benchmarks.rig import wait_for
from deploy.kafka.broker import free_port
from subtone_workers.tools.demo.stream import sample_stream
from tests.support.servers import conda_program

DEPLOY = Path(__file__).parents[2] / "deploy"


@contextmanager
def prometheus(roles):
    targets = []
    for name, process in roles.items():
        targets.append({"targets": [f"127.0.0.1:{process.port}"], "labels": {"service": name}})
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(DEPLOY / "prometheus" / "rules.yml")],
        "scrape_configs": [{"job_name": "subtone", "static_configs": targets}],
    }
    Path("prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", f"--web.listen-address={address}"]

    def query(expression):
        with suppress(OSError):
            return ask(f"http://{address}/api/v1/query?{urlencode({'query': expression})}")["data"]["result"]

    with subprocess.Popen([conda_program("prometheus", "prometheus"), *options]) as server:
        try:
            yield query
        finally:
            server.kill()


def dashboard_queries():
    dashboard = json.loads((DEPLOY / "grafana" / "subtone.json").read_text())
    for panel in dashboard["panels"]:
        for target in panel.get("targets", ()):
            yield target["expr"].replace("$__rate_interval", "5m").replace("$task", "hyperpartisan")


def test_a_shifted_outlet_shows_in_kafka_prometheus_and_the_report_and_labels_reach_the_index(bare_rig, opensearch):
    rig = bare_rig
    index = f"{opensearch}/{rig.group}"
    assert rig.run("topics", "--create", "--partitions", "2").returncode == 0
    articles = {key.decode(): json.loads(value) for key, value, _ in sample_stream()}
    add_documents(index, articles)
    rig.environment |= {"SUBTONE_GROUP": "", "SUBTONE_DRIFT__SETTLE_SECONDS": "5"}
    commands = {"worker": [], "archive": [], "monitor": [], "index": ["--url", opensearch, "--index", rig.group]}
    roles = {name: rig.start(name, *flags, "--group", rig.group + name) for name, flags in commands.items()}
    with prometheus(roles) as query:
        rig.send(rig.topics.articles_raw, [*articles.items(), ("junk", b"junk")])
        (firing,) = wait_for(
            lambda: all(role.running() for role in roles.values()) and query("ALERTS{severity='info'}"), 120
        )
        (alert,) = rig.events(rig.topics.alerts)
        assert firing["metric"]["outlet"] == alert["outlet"] == "Valley Signal"
        for expression in dashboard_queries():
            # The starter models have no tiers.
            if "subtone_tier_results" in expression:
                assert query(expression) == []
            else:
                wait_for(partial(query, expression), 30)
        watched = set(re.findall(r"subtone_\w+", (DEPLOY / "prometheus" / "rules.yml").read_text()))
        assert {name for name in watched if not query(name)} == {"subtone_rebuild_outcome"}
    for role in ("archive", "index"):
        rig.drain(rig.topics.articles_labeled, rig.group + role)
    assert json.loads(rig.run("report", "--format", "json").stdout)["alerts"] == [alert]
    assert rig.run("doctor", "--role", "monitor").returncode == 0

    ask(f"{index}/_refresh", "POST")
    search = {"size": 2000, "query": {"term": {"subtone.hyperpartisan.label": "hyperpartisan"}}}
    hits = {hit["_id"]: hit["_source"] for hit in ask(f"{index}/_search", "POST", search)["hits"]["hits"]}
    events = rig.events(rig.topics.articles_labeled)
    partisan_ids = {event["id"] for event in events if event["labels"]["hyperpartisan"]["label"] == "hyperpartisan"}
    assert hits.keys() == partisan_ids
    for article_id, document in hits.items():
        assert document.pop("subtone")
        assert document == articles[article_id]
