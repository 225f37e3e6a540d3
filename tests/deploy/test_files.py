import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from deploy.check_kubernetes.wiring import of_kind, wiring_problems
from subtone_schemas.settings import Settings
from subtone_workers.cli.main import build_app
from tests.support.servers import conda_program, require

ROOT = Path(__file__).parents[2]


def output(*command):
    done = subprocess.run(command, cwd=ROOT / "deploy", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def parse(arguments):
    name, *options = arguments
    get_command(build_app()).commands[name].make_context(name, options)


def test_compose_is_valid_runs_real_commands_and_publishes_on_loopback_only():
    config = output(conda_program("docker-compose", "docker-compose"), "--profile", "*", "config")
    command_names = set()
    published_hosts = set()
    for service in yaml.safe_load(config)["services"].values():
        published_hosts.update(port["host_ip"] for port in service.get("ports", ()))
        if service["image"].startswith("subtone"):
            parse(service["command"])
            command_names.add(service["command"][0])
    assert command_names >= {"topics", "worker", "serve", "archive", "monitor", "index", "rebuild"}
    assert published_hosts == {"127.0.0.1"}


def checked_container(workload, config_map):
    pod = workload["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    parse(container["args"])
    assert pod["securityContext"]["runAsNonRoot"]
    assert pod["volumes"][0]["configMap"]["name"] == config_map["metadata"]["name"]
    assert container["resources"]["limits"].keys() == {"cpu", "memory"}
    return container


@pytest.fixture(scope="module")
def built():
    return output(conda_program("kustomize", "kustomize"), "build", "kubernetes")


def test_kubernetes_roles_have_probes_limits_and_valid_settings(built):
    manifests = list(yaml.safe_load_all(built))
    assert not list(wiring_problems(manifests))
    (config_map,) = of_kind(manifests, "ConfigMap")
    settings = Settings(**tomllib.loads(config_map["data"]["subtone.toml"]))

    (cron_job,) = of_kind(manifests, "CronJob")
    checked_container(cron_job["spec"]["jobTemplate"], config_map)
    for deployment in of_kind(manifests, "Deployment"):
        assert {"livenessProbe", "readinessProbe"} <= checked_container(deployment, config_map).keys()

    groups = set()
    for scaler in of_kind(manifests, "ScaledObject"):
        groups.add(scaler["spec"]["triggers"][0]["metadata"]["consumerGroup"])
    assert groups >= {"subtone-worker", f"subtone-index.article.{settings.index.name}"}


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("bootstrapServers: kafka.kafka.svc", "bootstrapServers: kafka", "in its own namespace"),
        ("bootstrapServers: kafka.", "bootstrapServers: other.", "subtone.toml names kafka.kafka.svc:9092"),
        ('broker = "', 'namespace = "staging"\n    broker = "', "no role is in the group subtone-worker"),
        ("targetPort: http", "targetPort: web", "selects no pod"),
        ("scaleTargetRef:\n    name: subtone-worker", "scaleTargetRef:\n    name: worker", "no such Deployment"),
    ],
)
def test_kubernetes_parts_that_do_not_fit_are_found(built, right, wrong, words):
    manifests = list(yaml.safe_load_all(built.replace(right, wrong)))
    assert words in "\n".join(wiring_problems(manifests))


def test_each_alert_passes_its_test_and_has_a_runbook_entry():
    if not shutil.which("promtool"):
        require("needs promtool")
    output("promtool", "check", "config", "prometheus/prometheus.yml")
    output("promtool", "test", "rules", "prometheus/rules.test.yml")
    alerts = set(re.findall(r"- alert: (\w+)", (ROOT / "deploy/prometheus/rules.yml").read_text()))
    assert alerts == set(re.findall(r"alertname: (\w+)", (ROOT / "deploy/prometheus/rules.test.yml").read_text()))
    assert alerts == set(re.findall(r"^## (\w+)", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE))
