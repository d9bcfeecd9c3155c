"""Convert the checkpoints of https://github.com/Qiming-Huang/ssformer."""

import re
from collections.abc import Mapping
from typing import override

import torch
from torch import Tensor

from .base import BaseConverter, KeyRules, count_keys

FFN_LAYER_NAMES = {"0": "fc1", "1": "dwconv.dwconv", "4": "fc2"}
FUSION_NAMES = {"0": "linear_fuse34", "1": "linear_fuse2", "2": "linear_fuse1"}
KEY_RULES: KeyRules = (
    (r"backbone\.layers\.(\d)\.0\.", lambda match: f"backbone.patch_embed{int(match[1]) + 1}."),
    (r"backbone\.layers\.(\d)\.1\.", lambda match: f"backbone.block{int(match[1]) + 1}."),
    (r"backbone\.layers\.(\d)\.2\.", lambda match: f"backbone.norm{int(match[1]) + 1}."),
    (r"projection", "proj"),
    (r"attn\.attn\.out_proj", "attn.proj"),
    (r"ffn\.layers\.(\d)", lambda match: f"mlp.{FFN_LAYER_NAMES[match[1]]}"),
    (r"emphases\.(\d)", lambda match: f"linear_c{int(match[1]) + 1}.proj"),
    (r"fusions\.(\d)", lambda match: FUSION_NAMES[match[1]]),
    (r"conv_seg", "linear_pred"),
)


class SSFormerConverter(BaseConverter):
    """Converts SSFormer-S and SSFormer-L."""

    key_rules = KEY_RULES
    unused_prefixes = ("decode_head.linear_fuse.",)

    @override
    def detect_config_name(self, weights: Mapping[str, Tensor]) -> str | None:
        if not count_keys(weights, "decode_head.linear_c"):
            return None
        # The third stage has 6 blocks in MiT-B2 and 27 in MiT-B4; the first has 3 in both.
        if count_keys(weights, "backbone.block3.") > 5 * count_keys(weights, "backbone.block1."):
            return "ssformer-l_200e_pranet-352"
        return "ssformer-s_200e_pranet-352"

    @override
    def create_views(self, state_dict: Mapping[str, Tensor]) -> dict[str, Tensor]:
        views = {}
        for key, tensor in super().create_views(state_dict).items():
            if "attn.in_proj_" in key:
                # mmseg's MiT stores q and kv in one matrix.
                query, key_value = torch.tensor_split(tensor, [len(tensor) // 3])
                views[key.replace("attn.in_proj_", "q.")] = query
                views[key.replace("attn.in_proj_", "kv.")] = key_value
            elif re.search(r"fc\d\.weight", key):
                # mmseg's MiT has 1x1 convolutions where the source has linear layers.
                views[key] = tensor.flatten(1)
            else:
                views[key] = tensor
        return views
