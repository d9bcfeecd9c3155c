"""Convert the checkpoints of https://github.com/wangtong627/CMSA-Net."""

from collections.abc import Mapping
from typing import override

from mmengine import Config
from torch import Tensor

from .base import BaseConverter, KeyRules, count_keys

REDUCER_NAMES = {"0": "First_RFB", "1": "Low_RFB", "2": "High_RFB"}
SEQUENTIAL_INDICES = dict(conv="0", norm="1", act="2")
CONV_BLOCK_NAMES = dict(conv="conv", norm="bn", act="relu")
DECODER_CONV_NAMES = dict(mix="conv0", near="conv1", far="conv2")
KEY_RULES: KeyRules = (
    (r"^backbone\.network\.", "feature_extractor."),
    (r"\.patch_embed\.", ".patch_embed1."),
    (r"stages_(\d)\.downsample", lambda match: f"patch_embed{int(match[1]) + 1}"),
    (r"stages_(\d)\.(block|norm)s?", lambda match: f"{match[2]}{int(match[1]) + 1}"),
    (r"dwconv", "dwconv.dwconv"),
    (r"^decode_head\.", ""),
    (r"reducers\.(\d)", lambda match: REDUCER_NAMES[match[1]]),
    (r"excite", "global_se.fc"),
    (r"branches\.", "br"),
    (r"project\.", "point_global."),
    (r"aligners\.", "align_x"),
    (
        r"(reduce|refine|align_x\d)\.(conv|norm|act)",
        lambda match: f"{match[1]}.{SEQUENTIAL_INDICES[match[2]]}",
    ),
    (
        r"(br\d\.\d|point_global)\.(conv|norm|act)",
        lambda match: f"{match[1]}.{CONV_BLOCK_NAMES[match[2]]}",
    ),
    (r"cma\.query_norm", "cma.norm_q"),
    (r"cma\.key_norm", "cma.norm_kv"),
    (r"cma\.(q|k|v|out)(uery|ey|alue|put)", r"cma.\1_proj"),
    (r"cma\.ffn\.0", "cma.norm_ffn"),
    (r"cma\.ffn\.1", "cma.ffn.0"),
    (r"cma\.gate", "cma.scale_gate"),
    (r"^cma", "x2_ms_tca"),
    (
        r"_decoder\.(mix|near|far)",
        lambda match: f"_decoder.up2_high.{DECODER_CONV_NAMES[match[1]]}",
    ),
    (r"_decoder\.norm", "_decoder.up2_high.bn"),
    (r"_decoder\.act", "_decoder.up2_act"),
    (r"lateral\.conv", "up2_low"),
    (r"lateral\.norm", "up2_bn2"),
    (r"^middle_decoder", "decoder"),
    (r"^fine_decoder", "decoder2"),
    (r"^coarse_seg", "mask_extract"),
    (r"^middle_seg", "SegNIN.1"),
    (r"^conv_seg", "SegNIN2.1"),
)


class CMSANetConverter(BaseConverter):
    """Converts CMSA-Net with a Res2Net-50 or a PVTv2-B2 backbone."""

    key_rules = KEY_RULES
    unused_prefixes = ("feature_extractor.fc.",)

    @override
    def detect_config_name(self, weights: Mapping[str, Tensor]) -> str | None:
        if not count_keys(weights, "x2_ms_tca."):
            return None
        res2net_key_count = count_keys(weights, "feature_extractor.layer")
        if res2net_key_count > count_keys(weights, "feature_extractor.block"):
            return "cmsa-net_res2net50_30e_sun-seg-352"
        return "cmsa-net_pvtv2-b2_30e_sun-seg-352"

    @override
    def update_config(self, cfg: Config) -> None:
        # The source normalizes only three columns of pixels, so its weights expect [0, 1].
        cfg.model.data_preprocessor.update(mean=[0.0] * 3, std=[255.0] * 3)

    @override
    def convert_tensor(self, key: str, tensor: Tensor) -> Tensor:
        # The source orders the gate from the coarsest feature map to the finest.
        return tensor.flip(0) if key.endswith("scale_gate") else tensor
