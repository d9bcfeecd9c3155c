import os
import subprocess
from pathlib import Path

import pytest
from helpers import REPOSITORY

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the scripts need bash")


@pytest.mark.parametrize(
    ("name", "positional_arguments"), [("train", ["a b.py"]), ("test", ["a b.py", "model.pth"])]
)
def test_dist_script_passes_arguments_to_torchrun(name, positional_arguments, tmp_path):
    Path("python").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    Path("python").chmod(0o755)
    environment = dict(PATH=f"{tmp_path}:{os.environ['PATH']}", PORT="1234")
    command = [REPOSITORY / f"tools/dist_{name}.sh", *positional_arguments, "4", "--amp"]
    output = subprocess.run(command, env=environment, check=True, capture_output=True, text=True)
    assert output.stdout.splitlines() == [
        "-m",
        "torch.distributed.run",
        "--nnodes=1",
        "--node-rank=0",
        "--master-addr=127.0.0.1",
        "--master-port=1234",
        "--nproc-per-node=4",
        str(REPOSITORY / f"tools/{name}.py"),
        *positional_arguments,
        "--launcher",
        "pytorch",
        "--amp",
    ]


@pytest.mark.parametrize("name", ["train", "test"])
def test_dist_script_prints_usage_without_arguments(name):
    output = subprocess.run([REPOSITORY / f"tools/dist_{name}.sh"], capture_output=True, text=True)
    assert output.returncode == 2
    assert output.stderr.startswith("usage: ")
