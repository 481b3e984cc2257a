"""ONNX files are read in a process of their own, whose protobuf cannot clash with that of onnx or torch."""

import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import TypeAlias, cast

from wgops import _core

OnnxSource: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
OnProgress: TypeAlias = Callable[[str, int, int], object]


def read_info(source: OnnxSource) -> bytes:
    with _command(["info", "--json"], source) as stream:
        return stream.read()


def read_graph(source: OnnxSource, outputs: Sequence[str], on_progress: OnProgress | None) -> _core.Graph:
    with _command(["stream-graph"], source, outputs) as stream:

        def fill(constant: memoryview, done: int, total: int) -> None:
            if stream.readinto(constant) != len(constant):
                raise EOFError
            if on_progress is not None:
                on_progress("reading", done, total)

        header = stream.readline()
        if not header.endswith(b"\n"):
            raise EOFError
        return _core.read_graph(header.decode(), fill)


@contextmanager
def _command(words: list[str], source: OnnxSource, more: Sequence[str] = ()) -> Iterator[BufferedReader]:
    """The command's output. If it fails, its message is raised."""
    if isinstance(source, bytes | bytearray | memoryview):
        path, contents = "-", source
    else:
        Path(source).stat()
        path, contents = "./-" if os.fspath(source) == "-" else os.fspath(source), b""
    command = [os.fspath(Path(__file__).with_name("bin") / "wgops"), *words, "--", path, *more]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        assert process.stdin
        assert process.stderr
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(contents)
        with suppress(EOFError):
            yield cast(BufferedReader, process.stdout)
        message = process.stderr.read().decode(errors="replace").removeprefix("wgops: ").strip()
    if process.returncode != 0:
        raise ValueError(message or f"the reader ended with status {process.returncode}")
