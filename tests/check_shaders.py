"""wgpu-native does not clear workgroup memory. What is left there is too often harmless for a run to tell."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

faults = []
for path in sorted(ROOT.glob("src/kernels/**/*.wgsl")):
    text = path.read_text()
    for name in re.findall(r"var<workgroup> (\w+): [^;]*atomic<", text):
        if not re.search(rf"atomicStore\(&{name}(\[\w+\])?, 0u\)", text):
            faults.append(f"{path.relative_to(ROOT)}: the atomic '{name}' is never set to 0")
sys.exit("\n".join(faults) or 0)
