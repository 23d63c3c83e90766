import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

HERE = Path(__file__).parent


class Run(NamedTuple):
    code: int
    output: str
    steps: list[str]


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """Runs a command with a fault at one of its steps, as `faults.c` describes, or with none."""
    if sys.platform != "linux":
        pytest.skip("the preloaded library is for Linux")
    scratch = tmp_path_factory.mktemp("faults")
    library, trace, output = scratch / "faults.so", scratch / "trace", scratch / "output"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, HERE / "faults.c", "-ldl"], check=True)
    with subprocess.Popen(
        [sys.executable, "-P", HERE / "launcher.py"],
        env={**os.environ, "LD_PRELOAD": str(library)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as launcher:

        def run(mirror, *arguments, fault="kill", step=10**9, folder=None):
            trace.write_text("")
            env = {"FAULT": fault, "FAULT_STEP": step, "FAULT_TRACE": trace, "FAULT_FOLDER": folder or mirror.data}
            order = {
                "arguments": ["-c", str(mirror.config_path), *map(str, arguments)],
                "env": {name: str(value) for name, value in env.items()},
                "output": str(output),
            }
            print(json.dumps(order), file=launcher.stdin, flush=True)
            code = int(launcher.stdout.readline())
            return Run(code, output.read_text(), [line.strip() for line in trace.read_text().splitlines()])

        yield run
