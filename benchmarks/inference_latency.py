"""Measure per-frame latency, from array to mask, against the papers' inference procedure."""

import argparse
from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from benchmark_utils import describe_machine, measure_median_ms
from mmcv.cnn import ConvModule
from PIL import Image

from mmseg_polyp import PolypInferencer
from mmseg_polyp.apis import load_config
from mmseg_polyp.checkpoint import ModelFile
from mmseg_polyp.inference import Stream
from mmseg_polyp.inference.backends import dedicate_process
from mmseg_polyp.inference.benchmark import generate_sample_frames
from mmseg_polyp.models import PLDHead, VideoHead
from mmseg_polyp.utils.devices import resolve_device

CONFIG_NAMES = ("cmsa-net_pvtv2-b2_30e_sun-seg-352", "ssformer-s_200e_pranet-352")
CPU_SETTINGS = ("float32:torch", "float32:openvino", "bf16:torch", "bf16:openvino")
# "bf16:compile" takes minutes to start, so it runs only on request.
GPU_SETTINGS = ("bf16:cuda-graph", "fp16:cuda-graph", "float32:torch")
FOREGROUND_FRACTION = 0.1
INPUT_SIZE = (352, 352)
PLD_FUSION_SIZE = (88, 88)
CLIP_LENGTH = 6


def forward_reference_pld(head: PLDHead, feature_maps: Sequence[torch.Tensor]) -> torch.Tensor:
    """Run ``head`` in SSFormer's order, which upsamples every feature map before fusing them."""
    *finer_maps, fused_map = (
        F.interpolate(emphasis(feature_map), PLD_FUSION_SIZE, mode="bilinear")
        for emphasis, feature_map in zip(head.emphases, feature_maps, strict=True)
    )
    for fusion, feature_map in zip(head.fusions, reversed(finer_maps), strict=True):
        fused_map = ConvModule.forward(fusion, torch.cat([fused_map, feature_map], dim=1))
    return head.cls_seg(fused_map)


def create_reference_predictor(
    model: ModelFile, frames: list[np.ndarray]
) -> Callable[[int], np.ndarray]:
    """Create a function that segments the frame at an index as the papers' code does.

    It runs in eager float32. A video model encodes its full clip for each output, without DMR.
    """
    device = resolve_device(None)
    segmentor = model.segmentor.to(device)
    head = segmentor.decode_head
    is_video_model = isinstance(head, VideoHead)
    clip = torch.zeros(CLIP_LENGTH if is_video_model else 1, 3, *INPUT_SIZE, device=device)

    @torch.no_grad()
    def predict_mask(frame_index: int) -> np.ndarray:
        nonlocal clip
        frame = frames[frame_index % len(frames)]
        resized_frame = Image.fromarray(frame).resize(INPUT_SIZE, Image.Resampling.BILINEAR)
        model_input = torch.from_numpy(np.array(resized_frame)).to(device).permute(2, 0, 1) / 255
        clip = torch.cat([clip[1:], model_input[None]])
        feature_maps = segmentor.extract_feat(clip.contiguous())
        if is_video_model:
            logits = head.forward_clips(feature_maps, CLIP_LENGTH, num_references=2)[-1][-1:]
        else:
            logits = forward_reference_pld(head, feature_maps)
        logits = head.upsample_logits(logits, INPUT_SIZE)
        logits = F.interpolate(logits, frame.shape[:2], mode="bilinear")
        return (logits.sigmoid() > 0.5).cpu().numpy()

    return predict_mask


def measure_stream_latency(stream: Stream, frames: list[np.ndarray], min_seconds: float) -> float:
    """Measure the median milliseconds from an array to its mask."""
    return measure_median_ms(
        lambda index: stream(frames[index % len(frames)]).mask, min_seconds, warmup_count=5
    )


def measure_setting(
    model: ModelFile, setting: str, frames: list[np.ndarray], min_seconds: float
) -> dict[str, float]:
    """Measure the median milliseconds per frame with a ``PRECISION:BACKEND`` setting.

    Returns:
        The latency of a stream. On a GPU, also that with ``resize_on_device``, that without
        field-of-view detection as well, and that of the network with the download of its logits.
    """
    precision, backend = setting.split(":")
    inferencer = PolypInferencer(
        model, precision=precision, backend=backend, resize_on_device=False
    )
    dedicate_process(inferencer.runtime)
    # Random weights may give an empty mask, which is not upsampled. This threshold prevents that.
    logits = inferencer.stream()(frames[0]).logits.flatten()
    inferencer.threshold = float(logits.quantile(1 - FOREGROUND_FRACTION).sigmoid())
    latencies = {"stream": measure_stream_latency(inferencer.stream(), frames, min_seconds)}
    if not inferencer.runtime.device.startswith("cuda"):
        return latencies
    inferencer.resize_on_device = True
    latencies["resize_on_device"] = measure_stream_latency(inferencer.stream(), frames, min_seconds)
    inferencer.view = "full"
    latencies["and view=full"] = measure_stream_latency(inferencer.stream(), frames, min_seconds)
    model_input = inferencer.preprocess_image(frames[0])
    run_network = inferencer.get_backend(model_input)
    latencies["network"] = measure_median_ms(lambda _: run_network(model_input), min_seconds)
    return latencies


def main() -> None:
    has_gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configs", nargs="+", default=CONFIG_NAMES)
    parser.add_argument("--frame-size", type=int, nargs=2, default=(1158, 1008))
    parser.add_argument(
        "--settings",
        nargs="+",
        default=GPU_SETTINGS if has_gpu else CPU_SETTINGS,
        metavar="PRECISION:BACKEND",
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=1 if has_gpu else 3,
        help="the minimum duration of each measurement",
    )
    args = parser.parse_args()
    print(describe_machine(), torch.cuda.get_device_name() if has_gpu else "", flush=True)
    frames = generate_sample_frames(args.frame_size)
    models = {name: ModelFile.from_config(load_config(name)) for name in args.configs}
    # The references are measured first, because dedicate_process changes the allocator globally.
    reference_latencies = {
        name: measure_median_ms(create_reference_predictor(model, frames), args.seconds)
        for name, model in models.items()
    }
    for name, model in models.items():
        print(f"{name}\n  {'reference':36}{reference_latencies[name]:8.2f} ms", flush=True)
        for setting in args.settings:
            for label, latency in measure_setting(model, setting, frames, args.seconds).items():
                speedup = reference_latencies[name] / latency
                print(f"  {setting:18}{label:18}{latency:8.2f} ms {speedup:6.1f}x", flush=True)


if __name__ == "__main__":
    main()
