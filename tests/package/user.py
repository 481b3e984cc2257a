"""A new user: a shell with nothing of wgops in it, and the docs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = Path(os.environ.get("WGOPS_ENV", ROOT / ".env"))
COMMIT = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "HEAD"], text=True).strip()
MODEL = ROOT / "cases/models/frames_to_planar_f16/model.onnx"

NO_DRIVER = {"VK_DRIVER_FILES": "/nonexistent.json"}


def plain_variables():
    ours = ("WGOPS_", "VK_", "LD_", "CMAKE_", "CONDA_PREFIX", "PYTHONPATH", "VIRTUAL_ENV")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    # The system's tools are part of the test. The environment only stands in for those that it lacks.
    if not all(map(shutil.which, ["g++", "cmake", "make", "python3"])):
        variables["PATH"] = f"{ENVIRONMENT}/bin:{variables['PATH']}"
        variables["CMAKE_GENERATOR"] = "Ninja"
    variables["CMAKE_BUILD_PARALLEL_LEVEL"] = str(len(os.sched_getaffinity(0)))
    return variables


def shell(script, folder, status=0, **variables):
    """Returns what the script prints, on either stream."""
    result = subprocess.run(
        [shutil.which("bash"), "-ec", script],
        cwd=folder,
        env=plain_variables() | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert result.returncode == status, f"{script}\n{result.stdout}"
    return result.stdout


def snippets(page, language):
    text = (ROOT / "docs" / page).read_text()
    found = re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    assert found, f"{page} has no {language} snippet"
    return found


def search_paths(folder):
    """The library search paths in the programs and shared libraries under the folder."""
    files = " ".join(f"'{path}'" for path in folder.rglob("*") if path.is_file() and is_elf(path))
    dump = shell(f"'{ENVIRONMENT}'/bin/*-gnu-objdump -p {files}", folder)
    return {entry for line in re.findall(r"R(?:UN)?PATH +(.*)", dump) for entry in line.split(":")}


def is_elf(path):
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"
