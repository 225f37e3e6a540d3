"""Finds what an API server accepts and yet would not work: parts that do not fit each other."""

import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

from subtone_schemas.settings import Settings

Manifest = dict[str, Any]
SCALERS = ("ScaledObject", "HorizontalPodAutoscaler")


def of_kind(manifests: Sequence[Manifest], *kinds: str) -> list[Manifest]:
    return [manifest for manifest in manifests if manifest["kind"] in kinds]


def wiring_problems(manifests: Sequence[Manifest]) -> Iterator[str]:
    deployments = {deployment["metadata"]["name"]: deployment for deployment in of_kind(manifests, "Deployment")}
    for scaler in of_kind(manifests, *SCALERS):
        target = scaler["spec"]["scaleTargetRef"]["name"]
        if target not in deployments:
            yield f"{scaler['metadata']['name']} scales {target}, and there is no such Deployment"
    for service in of_kind(manifests, "Service"):
        if not any(_leads_to(service, deployment) for deployment in deployments.values()):
            yield f"the Service {service['metadata']['name']} selects no pod that has its ports"

    settings = _settings_in(manifests)
    for scaler in of_kind(manifests, "ScaledObject"):
        for trigger in scaler["spec"]["triggers"]:
            if trigger["type"] != "kafka":
                continue
            for problem in _trigger_problems(trigger["metadata"], settings):
                yield f"{scaler['metadata']['name']}: {problem}"


def _settings_in(manifests: Sequence[Manifest]) -> Settings:
    """Leave out the tables that may name files which only the pods have."""
    for config_map in of_kind(manifests, "ConfigMap"):
        if content := config_map.get("data", {}).get("subtone.toml"):
            table = tomllib.loads(content)
            return Settings(**{key: table[key] for key in table.keys() & {"broker", "namespace"}})
    return Settings()


def _leads_to(service: Manifest, deployment: Manifest) -> bool:
    pod = deployment["spec"]["template"]
    ports = set()
    for container in pod["spec"]["containers"]:
        for port in container.get("ports", ()):
            ports |= {port.get("name"), port["containerPort"]}
    wanted_ports = {port.get("targetPort", port["port"]) for port in service["spec"]["ports"]}
    is_selected: bool = service["spec"].get("selector", {}).items() <= pod["metadata"]["labels"].items()
    return is_selected and wanted_ports <= ports


def _trigger_problems(trigger: dict[str, str], settings: Settings) -> Iterator[str]:
    brokers = _addresses(trigger.get("bootstrapServers", ""))
    for broker in brokers:
        # A pod's resolver completes a bare name with the pod's own namespace.
        if "." not in broker:
            yield f"KEDA would look for {broker} in its own namespace; write it as SERVICE.NAMESPACE.svc:PORT"
    if brokers and set(map(_first_label, brokers)).isdisjoint(map(_first_label, _addresses(settings.broker))):
        yield f"KEDA asks {', '.join(brokers)}, and subtone.toml names {settings.broker}"

    group_prefix = settings.group_name("subtone-")
    if not trigger.get("consumerGroup", group_prefix).startswith(group_prefix):
        yield f"no role is in the group {trigger['consumerGroup']}; their groups start with {group_prefix}"


def _addresses(listed: str) -> list[str]:
    return listed.replace(",", " ").split()


def _first_label(address: str) -> str:
    host, _, _ = address.partition(":")
    return host.partition(".")[0]
