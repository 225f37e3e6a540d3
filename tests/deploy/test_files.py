import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import yaml
from typer.main import get_command

from subtone_schemas.settings import Settings
from subtone_workers.cli.main import build_app
from tests.support.servers import conda_program, require

ROOT = Path(__file__).parents[2]


def output(*command):
    done = subprocess.run(command, cwd=ROOT / "deploy", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def parse(arguments):
    get_command(build_app()).commands[arguments[0]].make_context(arguments[0], arguments[1:])


def test_compose_is_valid_runs_real_commands_and_publishes_on_loopback_only():
    config = output(conda_program("docker-compose", "docker-compose"), "--profile", "*", "config")
    services = yaml.safe_load(config)["services"].values()
    commands = [each["command"] for each in services if each["image"].startswith("subtone")]
    assert {each[0] for each in commands} >= {"topics", "worker", "archive", "monitor", "index", "rebuild"}
    for command in commands:
        parse(command)
    assert {port["host_ip"] for each in services for port in each.get("ports", ())} == {"127.0.0.1"}


def test_kubernetes_roles_have_probes_limits_and_valid_settings():
    objects = list(yaml.safe_load_all(output(conda_program("kustomize", "kustomize"), "build", "kubernetes")))
    (config,) = (each for each in objects if each["kind"] == "ConfigMap")
    settings = Settings(**tomllib.loads(config["data"]["subtone.toml"]))
    deployments = {each["metadata"]["name"]: each["spec"] for each in objects if each["kind"] == "Deployment"}
    (job,) = (each["spec"]["jobTemplate"]["spec"] for each in objects if each["kind"] == "CronJob")
    for spec in (*deployments.values(), job):
        pod = spec["template"]["spec"]
        (container,) = pod["containers"]
        parse(container["args"])
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["volumes"][0]["configMap"]["name"] == config["metadata"]["name"]
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}
        assert spec is job or {"livenessProbe", "readinessProbe"} <= container.keys()
    scaled = [each["spec"] for each in objects if each["kind"] == "ScaledObject"]
    assert {each["scaleTargetRef"]["name"] for each in scaled} <= deployments.keys()
    groups = {each["triggers"][0]["metadata"]["consumerGroup"] for each in scaled}
    assert groups >= {"subtone-worker", f"subtone-index.article.{settings.index.name}"}


def test_each_alert_passes_its_test_and_has_a_runbook_entry():
    require(not shutil.which("promtool") and "needs promtool")
    output("promtool", "check", "config", "prometheus/prometheus.yml")
    output("promtool", "test", "rules", "prometheus/rules.test.yml")
    alerts = set(re.findall(r"- alert: (\w+)", (ROOT / "deploy/prometheus/rules.yml").read_text()))
    assert alerts == set(re.findall(r"alertname: (\w+)", (ROOT / "deploy/prometheus/rules.test.yml").read_text()))
    assert alerts == set(re.findall(r"^## (\w+)", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE))
