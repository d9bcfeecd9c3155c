"""The transfer of logged scalars to the host, one iteration late."""

from typing import NamedTuple

import torch
from torch import Tensor


class _Transfer(NamedTuple):
    """An asynchronous copy to the host. ``values`` is valid once ``event`` has completed."""

    names: list[str]
    values: Tensor
    event: torch.cuda.Event


class DelayedScalars:
    """Reads the scalars of a GPU one iteration late, so that the host can queue the next one."""

    def __init__(self) -> None:
        self._previous_transfer: _Transfer | None = None

    def swap_scalars(self, scalars: dict[str, Tensor], wait: bool) -> dict[str, Tensor]:
        """Start copying ``scalars`` to the host, and return those of the previous call.

        Args:
            scalars: The values of this iteration, including ``loss``. If the loss is not on a GPU,
                they are returned at once.
            wait: Return the values of this iteration, as the first call also does.
        """
        loss = scalars["loss"]
        # This also copies the outputs of a graph, which its next replay overwrites.
        values = torch.stack([value.detach().to(loss.device).float() for value in scalars.values()])
        if not values.is_cuda:
            return dict(zip(scalars, values, strict=True))
        host_values = values.to("cpu", non_blocking=True)
        event = torch.cuda.current_stream(loss.device).record_event()
        transfer = _Transfer(list(scalars), host_values, event)
        reported = transfer if wait else self._previous_transfer or transfer
        self._previous_transfer = transfer
        reported.event.synchronize()
        return dict(zip(reported.names, reported.values, strict=True))
