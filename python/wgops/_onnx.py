"""An `.onnx` file by its path, its bytes, or its name on Hugging Face."""

import os
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TypeAlias

import numpy as np

from wgops import _core

OnnxSource: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
OnProgress: TypeAlias = Callable[[str, int, int], object]


def open_onnx(source: OnnxSource, *, with_data: bool = True) -> _core.OnnxFile:
    if isinstance(source, bytes | bytearray | memoryview):
        return _core.OnnxFile.from_bytes(np.frombuffer(source, np.uint8))
    if isinstance(source, str) and source.startswith("hf://"):
        source = _download(source, with_data)
    Path(source).stat()
    return _core.OnnxFile.open(source)


def _download(name: str, with_data: bool) -> str:
    parts = re.fullmatch(r"hf://([^/@]+/[^/@]+)(?:@([^/]+))?/(.+)", name)
    if not parts:
        raise ValueError(
            f"{name!r} must be hf://OWNER/NAME/FILE, such as hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
        )
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise ImportError(f"{name} needs huggingface_hub: pip install 'wgops[hub]'") from None
    repository, revision, file = parts.groups()
    path = str(hf_hub_download(repository, file, revision=revision))
    # The snapshot's folder is named after its commit, so the data matches even if the branch moves meanwhile.
    commit = Path(path).parents[len(PurePosixPath(file).parts) - 1].name
    for location in map(PurePosixPath, _core.OnnxFile.open(path).external_files if with_data else ()):
        # The reader refuses any other by name.
        if not location.is_absolute() and ".." not in location.parts:
            hf_hub_download(repository, str(PurePosixPath(file).parent / location), revision=commit)
    return path
