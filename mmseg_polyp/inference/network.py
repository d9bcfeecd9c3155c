"""The computation for one frame as a pure tensor function, which every back end runs."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmseg_polyp.checkpoint.model_file import ModelFile, require_deployable
from mmseg_polyp.models.decode_heads.video_head import VideoHead
from mmseg_polyp.models.utils import compute_foreground_logit, get_final_head, get_threshold
from mmseg_polyp.streaming.state import State
from mmseg_polyp.streaming.still_rule import StillRule
from mmseg_polyp.streaming.tracker import TrackRule


class Network(nn.Module):
    """Normalizes, pads, encodes and decodes a frame, and computes a video model's next state.

    Args:
        model: The segmentor and its metadata. The segmentor is not copied.

    Attributes:
        head: The head that predicts.
        metadata: The model's metadata, with the postprocessing attributes resolved.
        is_stateful: Whether :meth:`forward` takes and returns a state.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, model: ModelFile):
        super().__init__()
        require_deployable(model.metadata)
        self.segmentor = model.segmentor
        self.head = get_final_head(model.segmentor)
        self.dtype = torch.float32
        self.uses_sliding_window = self.segmentor.test_cfg.get("mode") == "slide"
        # Each window would need a state of its own.
        self.is_stateful = isinstance(self.head, VideoHead) and not self.uses_sliding_window
        track_rule = TrackRule.from_test_cfg(self.segmentor.test_cfg)
        still_rule = StillRule.from_test_cfg(self.segmentor.test_cfg)
        self.metadata = replace(
            model.metadata,
            threshold=get_threshold(self.segmentor),
            tracks=track_rule.to_dict() if track_rule else None,
            stills=still_rule.to_dict() if still_rule else None,
            align_corners=self.head.align_corners,
            is_stateful=self.is_stateful,
        )

        config = model.metadata.model["data_preprocessor"]
        self._expects_rgb = bool(config.get("bgr_to_rgb") or config.get("rgb_to_bgr"))
        self._padding_config = config.get("test_cfg")
        self._pad_value = config.get("pad_val", 0)
        device = next(self.segmentor.parameters()).device
        for name, default in dict(mean=0.0, std=1.0).items():
            values = torch.tensor(config.get(name) or [default] * 3, dtype=torch.float32)
            self.register_buffer(name, values.view(1, -1, 1, 1).to(device))

    @torch.no_grad()
    def create_initial_state(self, frame: Tensor) -> State:
        """Return the state of a new video of (1, 3, h, w) frames. Empty for an image model."""
        if not self.is_stateful:
            return ()
        with self._create_autocast(frame):
            return self.head.new_state(self.segmentor.extract_feat(self._normalize_frame(frame)))

    def move_to_device(self, device: torch.device, dtype: torch.dtype) -> None:
        """Move to ``device``, and cast the large weights once instead of in each autocast call."""
        self.to(device)
        if self.metadata.channels_last:
            self.segmentor.to(memory_format=torch.channels_last)
        self.dtype = dtype
        for module in self.modules():
            if type(module) in (nn.Conv2d, nn.Linear, nn.MultiheadAttention):
                module.to(dtype)

    def forward(self, frame: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        """Run one frame.

        Args:
            frame: The (1, 3, h, w) RGB input, in [0, 255].
            *state: A video model's state.

        Returns:
            The (1, 1, h, w) foreground logits; then the (1, R) indices of the reference frames, if
            the head reports any; then the tensors of the next state.
        """
        inputs = self._normalize_frame(frame)
        height, width = frame.shape[2:]
        padded_shape = tuple(inputs.shape[2:])
        with self._create_autocast(frame):
            if not self.is_stateful:
                img_meta = dict(img_shape=padded_shape, ori_shape=padded_shape)
                logits = self.segmentor.inference(inputs, [img_meta])
                return (compute_foreground_logit(logits.float())[..., :height, :width],)
            step = self.head.step(self.segmentor.extract_feat(inputs), state, padded_shape)
        next_state = self.head.next_state(state, step, frame, self.segmentor.test_cfg)
        logits = compute_foreground_logit(self.head.upsample_logits(step.logits, padded_shape))
        outputs = [logits[..., :height, :width]]
        # An ONNX graph must have no empty output.
        if step.references is not None and step.references.numel() > 0:
            outputs.append(step.references)
        return (*outputs, *next_state)

    def _normalize_frame(self, frame: Tensor) -> Tensor:
        """Reorder channels, normalize and pad, as ``SegDataPreProcessor`` does at test time."""
        if not self._expects_rgb:
            frame = frame.flip(1)
        inputs = (frame.float() - self.mean) / self.std
        if self._padding_config:
            height, width = frame.shape[2:]
            if self._padding_config.get("size"):
                padded_height, padded_width = self._padding_config["size"]
                bottom, right = max(padded_height - height, 0), max(padded_width - width, 0)
            else:
                divisor = self._padding_config.get("size_divisor") or 1
                bottom, right = -height % divisor, -width % divisor
            inputs = F.pad(inputs, (0, right, 0, bottom), value=self._pad_value)
        return inputs if self.metadata.channels_last else inputs.contiguous()

    def _create_autocast(self, frame: Tensor) -> torch.autocast:
        enabled = self.dtype != torch.float32
        dtype = self.dtype if enabled else None
        return torch.autocast(frame.device.type, dtype=dtype, enabled=enabled, cache_enabled=False)
