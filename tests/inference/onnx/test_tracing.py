import inspect
from pathlib import Path

import torch
from helpers import load_test_config
from mmseg.models import ResNet

from mmseg_polyp.checkpoint import ModelFile
from mmseg_polyp.inference.network import Network
from mmseg_polyp.inference.onnx import tracing
from mmseg_polyp.models import CMAHead
from mmseg_polyp.models.utils import compute_foreground_logit, resize_bilinear
from mmseg_polyp.streaming import dmr, state


def test_source_files_cover_layers_and_traced_functions():
    network = Network(ModelFile.from_config(load_test_config("demo_cma")))
    paths = tracing.list_source_files(network)
    assert all(path.is_file() for path in paths)
    classes = Network, CMAHead, ResNet
    functions = compute_foreground_logit, resize_bilinear
    modules = dmr, state, tracing, torch.version
    assert {Path(inspect.getfile(code)) for code in (*classes, *functions, *modules)} <= paths
