import os
import threading
from functools import cache

from wgops import _core


class Device:
    """A GPU. `adapter` is its number in `wgops devices` or part of its name; by default, the best one."""

    def __init__(self, adapter: int | str = "") -> None:
        self._handle = _core.open_device(str(adapter))
        self._process = os.getpid()

    @property
    def name(self) -> str:
        return self._handle.name

    def wait(self) -> None:
        """Returns when the GPU has finished every call made so far."""
        self._check_process()
        self._handle.wait()

    def _check_process(self) -> None:
        # The driver's threads are not in a forked child, which would wait for them forever.
        if os.getpid() != self._process:
            raise _core.DeviceError("the device was opened before a fork; use the start method 'spawn'")

    def __repr__(self) -> str:
        return f"wgops.Device({self.name!r})"


_open_once = cache(Device)
_opening = threading.Lock()


def default_device() -> Device:
    # `cache` alone would let two threads open a device each.
    with _opening:
        return _open_once()
