"""Signal handling for the commands that clean up or save their results when interrupted."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def interrupt_on_termination_signals() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM (Slurm, Docker) and on SIGHUP (a closed terminal)."""
    available_signals = [
        getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)
    ]
    # Keep a disposition that is not the default: nohup ignores SIGHUP on purpose.
    handled_signals = [
        signal_number
        for signal_number in available_signals
        if signal.getsignal(signal_number) == signal.SIG_DFL
    ]
    for signal_number in handled_signals:
        signal.signal(signal_number, signal.default_int_handler)
    try:
        yield
    finally:
        for signal_number in handled_signals:
            signal.signal(signal_number, signal.SIG_DFL)
