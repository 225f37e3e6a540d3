import os
import subprocess
import sys

import pytest

SPY = """
import os, sys

def spy(event, arguments):
    if event == "import" and arguments[0] in VARIABLES:
        print(arguments[0], os.environ.get(VARIABLES.pop(arguments[0])))

VARIABLES = {"onnxruntime": "ORT_DISABLE_TELEMETRY", "huggingface_hub": "HF_HUB_DISABLE_TELEMETRY"}
sys.addaudithook(spy)
"""


@pytest.mark.parametrize(
    ("module", "library"),
    [("subtone_workers.api", "onnxruntime"), ("subtone_training.recipes.encoder", "huggingface_hub")],
)
def test_telemetry_is_off_before_its_library_is_imported(module, library):
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    printed = subprocess.check_output([sys.executable, "-c", f"{SPY}import {module}"], env=environment, text=True)
    assert f"{library} 1" in printed
    assert "None" not in printed
