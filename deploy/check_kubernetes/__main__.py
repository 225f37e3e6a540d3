"""Applies the Kubernetes files, or an overlay of them, to a real API server that is started for it."""

import argparse
import json
import sys
from pathlib import Path

from deploy.check_kubernetes.api_server import CheckError, Kubectl, api_server
from deploy.check_kubernetes.wiring import SCALERS, Manifest, of_kind, wiring_problems

_BASE = Path(__file__).parents[1] / "kubernetes"
_KEDA_DEFINITIONS = Path(__file__).with_name("keda.yaml")
_REPLICAS = 5


def main() -> None:
    parser = argparse.ArgumentParser(prog="make check-kubernetes", description=__doc__)
    parser.add_argument("overlay", type=Path, nargs="?", default=_BASE)
    overlay = parser.parse_args().overlay
    try:
        with api_server() as kubectl:
            check(kubectl, overlay)
    except CheckError as error:
        sys.exit(str(error))


def check(kubectl: Kubectl, overlay: Path) -> None:
    kubectl("apply", "--filename", _KEDA_DEFINITIONS)
    kubectl("wait", "--for=condition=Established", "--filename", _KEDA_DEFINITIONS)
    manifests = _objects(kubectl("apply", "--kustomize", overlay, "--dry-run=client", "--output=json"))
    for namespace in {manifest["metadata"].get("namespace", "default") for manifest in manifests}:
        if namespace != "default":
            kubectl("create", "namespace", namespace, "--save-config")
        # Only pods are refused outright. For their templates there is a warning, which counts as an error here.
        kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
    print(kubectl("apply", "--kustomize", overlay, "--validate=strict"), end="")

    problems = list(wiring_problems(manifests))
    if problems:
        raise CheckError("\n".join(problems))
    _check_that_scaling_lasts(kubectl, overlay, of_kind(manifests, *SCALERS))
    version = json.loads(kubectl("get", "--raw", "/version"))["gitVersion"]
    print(f"Kubernetes {version} took it all under the restricted Pod Security Standard, and the parts fit.")


def _check_that_scaling_lasts(kubectl: Kubectl, overlay: Path, scalers: list[Manifest]) -> None:
    """Scale as an autoscaler would. A Deployment that gives its own `replicas` would undo that at each release."""
    targets = []
    for scaler in scalers:
        name = scaler["spec"]["scaleTargetRef"]["name"]
        targets.append((f"deployment/{name}", f"--namespace={scaler['metadata']['namespace']}"))
    for target in targets:
        kubectl("scale", *target, f"--replicas={_REPLICAS}")
    kubectl("apply", "--kustomize", overlay)
    for target in targets:
        if int(kubectl("get", *target, "--output=jsonpath={.spec.replicas}")) != _REPLICAS:
            raise CheckError(f"applying the files again undoes the scaling of {target[0]}; leave out its `replicas`")


def _objects(listing: str) -> list[Manifest]:
    return list(json.loads(listing)["items"])


if __name__ == "__main__":
    main()
