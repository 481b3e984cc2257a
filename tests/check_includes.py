"""Holds every include to the table of folders in docs/architecture.md, and the web package to no circle."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# A folder may also use whatever those may.
MAY_USE = {
    "core": [],
    "kernels": ["core"],
    "fusion": ["kernels"],
    "ops": ["fusion"],
    "graph": ["ops"],
    "passes": ["graph"],
    "runtime": ["passes"],
    "generation": ["runtime"],
    "onnx_reader": ["core"],
    "io": ["core"],
    "cases": ["runtime", "reference", "onnx_reader", "io"],
    "harness": ["cases"],
}
# These use what is listed, and no more. The reference must not share the arithmetic that it checks.
MAY_USE_ONLY = {
    "src/reference": {"core", "ops", "graph", "reference"},
    "web/native/operators.cpp": {"core", "ops"},
    "web/native/bridge.cpp": {"core"},
    "web/native/bridge.hpp": {"core"},
}


def usable_by(folder: str) -> set[str]:
    return {folder}.union(*map(usable_by, MAY_USE.get(folder, [])))


def stray_includes(place: str, allowed: set[str]) -> list[str]:
    files = [ROOT / place] if (ROOT / place).is_file() else sorted((ROOT / place).rglob("*.[ch]pp"))
    return [
        f"{file.relative_to(ROOT)} includes {header}, but may use only {', '.join(sorted(allowed))}"
        for file in files
        for header in re.findall(r'^#include "([^"]+/[^"]+)"', file.read_text(), re.MULTILINE)
        if header.split("/")[0] not in allowed
    ]


def web_circles() -> list[str]:
    imports = {
        file.stem: re.findall(r'from "\./(\w+)\.js"', file.read_text()) for file in ROOT.glob("web/src/*.ts")
    }
    assert any(imports.values())
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return [f"web/src has a circle: {', '.join(error.args[1])}"]
    return []


def main() -> None:
    places = {f"src/{folder}": usable_by(folder) for folder in MAY_USE} | MAY_USE_ONLY
    faults = [
        f"src/{folder.name} is not in the table"
        for folder in (ROOT / "src").iterdir()
        if f"src/{folder.name}" not in places
    ]
    faults += [fault for place, allowed in places.items() for fault in stray_includes(place, allowed)]
    sys.exit("\n".join(faults + web_circles()) or None)


if __name__ == "__main__":
    main()
