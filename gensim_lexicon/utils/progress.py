"""The progress bar of every long computation."""

import sys
import threading

from tqdm import tqdm

BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} remaining{postfix}"


class _ProgressBar(tqdm):
    """tqdm's monitor thread, and the resource tracker of its multiprocessing lock, would outlive the bar."""

    monitor_interval = 0


_ProgressBar.set_lock(threading.RLock())


def make_progress_bar(show: bool | None, initial: float = 0) -> tqdm:
    """Return a bar from 0 to 1. If `show` is None, it is visible only in a terminal or a notebook."""
    if show is None:
        show = "ipykernel" in sys.modules or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())
    return _ProgressBar(total=1.0, initial=initial, bar_format=BAR_FORMAT, miniters=0, disable=not show)
