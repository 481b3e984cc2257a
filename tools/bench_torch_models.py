#!/usr/bin/env python3
"""Times well-known networks with random weights in PyTorch, as `wgops bench` gives `wall_us`.

pip install torch timm transformers onnx onnxruntime
python tools/bench_torch_models.py --json torch.json   # needs CUDA
python tools/bench_torch_models.py --export models     # the same networks, for wgops and ONNX Runtime
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from export_models import write_folder
from tiny_networks import Network
from torch import Tensor

RUNS = 50
PICTURE = (3, 224, 224)


def minilm() -> Any:
    sizes = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6, "num_attention_heads": 12}
    return transformers.BertModel(transformers.BertConfig(**sizes), add_pooling_layer=False)


def whisper_encoder() -> Any:
    encoder = {"encoder_layers": 6, "encoder_attention_heads": 8, "encoder_ffn_dim": 2048}
    config = transformers.WhisperConfig(d_model=512, decoder_attention_heads=8, **encoder)
    return transformers.WhisperModel(config).encoder


def vit() -> Any:
    return transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=1000))


def resnet() -> Any:
    return timm.create_model("resnet50")


def mobilenet() -> Any:
    return timm.create_model("mobilenetv3_large_100")


# Each run's network, and the shape of its input. Tokens have two axes.
NETWORKS: dict[str, tuple[Callable[[], Any], tuple[int, ...]]] = {
    "minilm-1x128": (minilm, (1, 128)),
    "minilm-32x128": (minilm, (32, 128)),
    "mobilenetv3-b1": (mobilenet, (1, *PICTURE)),
    "mobilenetv3-b32": (mobilenet, (32, *PICTURE)),
    "resnet50-b1": (resnet, (1, *PICTURE)),
    "resnet50-b32": (resnet, (32, *PICTURE)),
    "resnet50_f16-b32": (resnet, (32, *PICTURE)),
    "vit_base_f16-b1": (vit, (1, *PICTURE)),
    "vit_base_f16-b16": (vit, (16, *PICTURE)),
    "whisper_base_encoder-b1": (whisper_encoder, (1, 80, 3000)),
}


def build(name: str) -> tuple[Any, Tensor]:
    make, shape = NETWORKS[name]
    dtype = torch.float16 if "_f16" in name else torch.float32
    x = torch.randint(30000, shape) if len(shape) == 2 else torch.randn(shape, dtype=dtype)
    return make().to(dtype).eval(), x


def replay_us(network: Any, x: Tensor) -> float:
    """Replayed as a CUDA graph, so that Python's own time does not count."""
    for _ in range(3):
        network(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        network(x)
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def measure(name: str) -> float:
    with torch.device("cuda"):
        network, x = build(name)
    if isinstance(network, transformers.PreTrainedModel):
        return replay_us(network, x)
    times = []
    for layout in (torch.contiguous_format, torch.channels_last):
        picture = x.to(memory_format=layout)
        # Freezing folds the batch norms, as an export does.
        frozen = torch.jit.freeze(
            torch.jit.trace(network.to(memory_format=layout), picture, check_trace=False)
        )
        with torch.jit.optimized_execution(False):
            times.append(replay_us(frozen, picture))
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=NETWORKS, default=NETWORKS, metavar="NAME")
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--json", type=Path, metavar="FILE", help="write the times")
    task.add_argument("--export", type=Path, metavar="FOLDER", help="write an ONNX test folder for each")
    arguments = parser.parse_args()
    torch.set_grad_enabled(False)
    if arguments.export:
        for name in arguments.only:
            network, x = build(name)
            write_folder(arguments.export / name, Network(network, [{"x": x}], {}), dynamo=True)
        return
    # TF32 would round float32 factors to 10 bits.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    # Otherwise a capture makes transformers build masks that an eager run does without.
    transformers.masking_utils.is_tracing = lambda *_: False
    results = []
    for name in arguments.only:
        results.append({"case": name, "wall_us": measure(name)})
        print(results[-1], flush=True)
    report = {"format": "wgops-torch-models", "version": 1, "torch": torch.__version__, "results": results}
    arguments.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
