from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from wgops import _core
from wgops._arguments import Integers, integers
from wgops._device import Device, default_device
from wgops._onnx import OnnxSource, OnProgress, open_onnx


class Generator:
    """A language model with its tokens so far. It takes and gives token ids, on one thread at a time.

    `capacity` is the most tokens of a conversation: by default 4096, or the model's positions if those are
    fewer. A prompt is read `chunk` tokens at a time. `reduced_precision` is as in `Model`.
    """

    def __init__(
        self,
        source: OnnxSource,
        *,
        device: Device | None = None,
        capacity: int | None = None,
        chunk: int = 512,
        on_progress: OnProgress | None = None,
        reduced_precision: bool = True,
    ) -> None:
        graph = open_onnx(source).read([], on_progress)
        self._device = device or default_device()
        self._device._check_process()
        self._handle = _core.load_generator(
            self._device._handle, graph, capacity or 0, chunk, on_progress, reduced_precision
        )

    def generate(
        self,
        prompt: Integers = (),
        *,
        max_tokens: int = 256,
        end_tokens: int | Iterable[int] = (),
        temperature: float = 0,
        top_k: int = 0,
        top_p: float = 1,
        seed: int | None = None,
    ) -> Iterator[int]:
        """Appends the prompt, and yields tokens until an end token or the count. Stop early with `break`.

        A temperature of 0 takes the likeliest token. An end token joins `tokens`, but is not yielded.
        """
        ends = set(integers(end_tokens, "end_tokens"))
        if operator.index(max_tokens) < 0:
            raise ValueError(f"max_tokens is {max_tokens}, but must be 0 or more")
        key = None if seed is None else operator.index(seed) % 2**64
        self.append(prompt)

        def picked() -> Iterator[int]:
            for _ in range(max_tokens):
                self._device._check_process()
                token = self._handle.next(temperature, top_k, top_p, key)
                if token in ends:
                    return
                yield token

        return picked()

    def append(self, tokens: Integers) -> None:
        """Raises ValueError, and appends none, if they do not fit or are not in the vocabulary."""
        self._handle.append(integers(tokens, "tokens"))

    def logits(self) -> NDArray[np.float32]:
        """The score of each token that may come next."""
        self._device._check_process()
        return np.array(self._handle.logits(), np.float32)

    def truncate(self, length: int = 0) -> None:
        """Keeps only the first `length` tokens."""
        self._device._check_process()
        self._handle.truncate(length)

    @property
    def tokens(self) -> list[int]:
        return self._handle.tokens

    @property
    def capacity(self) -> int:
        return self._handle.capacity
