import os
import threading
from dataclasses import dataclass
from functools import cache

from wgops import _core


@dataclass(frozen=True)
class DeviceInfo:
    """An adapter. `Device(index)` opens it. The times of a `software` one say nothing about a GPU."""

    index: int
    name: str
    backend: str
    driver: str
    software: bool
    features: tuple[str, ...]


def devices() -> list[DeviceInfo]:
    """This machine's adapters, the default one first."""
    return [
        DeviceInfo(index, found.name, found.backend, found.driver, found.software, tuple(found.features))
        for index, found in enumerate(_core.adapters())
    ]


class Device:
    """A GPU. `adapter` is its index in `devices()` or part of its name; by default, the best one."""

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
