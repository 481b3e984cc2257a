"""Networks of a few kB with the dataflow of well-known ones, as their usual PyTorch code has it."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HEADS, VOCABULARY, LONGEST = 8, 2, 19, 16


def split_heads(x: Tensor, heads: int = HEADS) -> Tensor:
    return x.view(x.shape[0], x.shape[1], heads, -1).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).reshape(x.shape[0], x.shape[2], -1)


def causal_mask(mask: Tensor) -> Tensor:
    positions = torch.arange(mask.shape[1])
    return (positions[None] <= positions[:, None]) & mask[:, None, None].bool()


class Bert(nn.Module):  # type: ignore[misc]
    """Attention spelt out, an additive mask, and normalisation after each sum."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LONGEST, WIDTH)
        self.query, self.key, self.value, self.out, self.pool = (nn.Linear(WIDTH, WIDTH) for _ in range(5))
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH, eps=1e-12) for _ in range(3))
        self.feed = nn.Sequential(nn.Linear(WIDTH, 12), nn.GELU(), nn.Linear(12, WIDTH))

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        x = self.norms[0](self.words(ids) + self.places(torch.arange(ids.shape[1])))
        q, k, v = (split_heads(project(x)) for project in (self.query, self.key, self.value))
        bias = (1 - mask[:, None, None].float()) * torch.finfo(torch.float32).min
        weights = (q @ k.transpose(2, 3) / (WIDTH // HEADS) ** 0.5 + bias).softmax(-1)
        x = self.norms[1](x + self.out(join_heads(weights @ v)))
        x = self.norms[2](x + self.feed(x))
        return x, self.pool(x[:, 0]).tanh()


class Gpt2(nn.Module):  # type: ignore[misc]
    """One projection split in three, a causal mask by Where, Gelu by tanh, and tied embeddings."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LONGEST, WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 12), nn.Linear(12, WIDTH)
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(3))

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        x = self.words(ids) + self.places(mask.cumsum(-1) - 1)
        q, k, v = map(split_heads, self.qkv(self.norms[0](x)).split(WIDTH, -1))
        scores = torch.where(causal_mask(mask), q @ k.transpose(2, 3) * 0.5, torch.finfo(torch.float32).min)
        x = x + self.out(join_heads(scores.softmax(-1) @ v))
        h = self.up(self.norms[1](x))
        x = x + self.down(0.5 * h * (1 + torch.tanh(0.7978845608 * (h + 0.044715 * h**3))))
        return self.norms[2](x) @ self.words.weight.T


class Llama(nn.Module):  # type: ignore[misc]
    """RMS normalisation, rotary positions, one head of keys for two of queries, and a gated SiLU."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, WIDTH)
        self.query, self.out = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(2))
        self.key, self.value = (nn.Linear(WIDTH, WIDTH // HEADS, bias=False) for _ in range(2))
        self.gate, self.up = (nn.Linear(WIDTH, 12, bias=False) for _ in range(2))
        self.down = nn.Linear(12, WIDTH, bias=False)
        self.gains = nn.ParameterList(torch.ones(WIDTH) for _ in range(2))

    def norm(self, x: Tensor, number: int) -> Tensor:
        return self.gains[number] * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))

    @staticmethod
    def rotate(x: Tensor) -> Tensor:
        angles = torch.arange(x.shape[2]).float()[:, None] * torch.tensor([1, 0.01, 1, 0.01])
        return x * angles.cos() + torch.cat([-x[..., 2:], x[..., :2]], -1) * angles.sin()

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        x = self.words(ids)
        h = self.norm(x, 0)
        q, k = self.rotate(split_heads(self.query(h))), self.rotate(split_heads(self.key(h), 1))
        k, v = (part.expand(-1, HEADS, -1, -1) for part in (k, split_heads(self.value(h), 1)))
        x = x + self.out(join_heads(functional.scaled_dot_product_attention(q, k, v, causal_mask(mask))))
        h = self.norm(x, 1)
        return x + self.down(functional.silu(self.gate(h)) * self.up(h))


class Vit(nn.Module):  # type: ignore[misc]
    """Patches by a convolution, a class token, and one projection unbound in three."""

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, 4, 4)
        self.token, self.places = nn.Parameter(torch.zeros(1, 1, WIDTH)), nn.Parameter(torch.zeros(7, WIDTH))
        self.qkv, self.out, self.head = (
            nn.Linear(WIDTH, 3 * WIDTH),
            nn.Linear(WIDTH, WIDTH),
            nn.Linear(WIDTH, 5),
        )
        self.norm = nn.LayerNorm(WIDTH)
        self.feed = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 12), nn.GELU(), nn.Linear(12, WIDTH))

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.patches(pixels).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), x], 1) + self.places
        q, k, v = self.qkv(self.norm(x)).reshape(x.shape[0], 7, 3, HEADS, -1).permute(2, 0, 3, 1, 4).unbind()
        x = x + self.out(join_heads(functional.scaled_dot_product_attention(q, k, v)))
        return self.head((x + self.feed(x))[:, 0])


def normed_conv(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class ResNet(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(normed_conv(3, 4, 5, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        self.branch = nn.Sequential(normed_conv(4, 5, 3, 2), nn.ReLU(), normed_conv(5, 6, 3))
        self.shortcut = normed_conv(4, 6, 1, 2)
        self.head = nn.Sequential(nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(6, 5))

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.stem(pixels)
        return self.head(self.branch(x) + self.shortcut(x))


class MobileNet(nn.Module):  # type: ignore[misc]
    """An inverted residual, with squeeze and excitation."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(normed_conv(3, 4, 3, 2), nn.Hardswish())
        self.widen = nn.Sequential(normed_conv(4, 8, 1), nn.ReLU6(), normed_conv(8, 8, 5, groups=8))
        self.excite = nn.Sequential(nn.Conv2d(8, 2, 1), nn.ReLU(), nn.Conv2d(2, 8, 1), nn.Hardsigmoid())
        self.narrow = normed_conv(8, 4, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.stem(pixels)
        wide = self.widen(x)
        return (x + self.narrow(wide * self.excite(wide.mean((2, 3), keepdim=True)))).mean((2, 3))


class UNet(nn.Module):  # type: ignore[misc]
    """Down by a pool and a stride, and up by a Resize and a ConvTranspose, with joined channels."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.SiLU())
        self.second = nn.Sequential(nn.AvgPool2d(2), nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect"))
        self.third = nn.Sequential(
            nn.Conv2d(4, 5, 3, 2, 1),
            nn.InstanceNorm2d(5, affine=True),
            nn.LeakyReLU(),
            nn.Upsample(scale_factor=2),
        )
        self.up, self.last = nn.ConvTranspose2d(9, 2, 2, 2), nn.Conv2d(6, 2, 3, padding=2, dilation=2)

    def forward(self, pixels: Tensor) -> Tensor:
        large = self.first(pixels)
        small = self.second(large)
        grown = self.up(torch.cat([self.third(small), small], 1))
        return self.last(torch.cat([grown, large], 1)).softmax(1)


def sentences(*lengths: int) -> dict[str, Tensor]:
    """Padded to the longest."""
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    return {"ids": torch.randint(1, VOCABULARY, mask.shape) * mask, "mask": mask}


def pictures(count: int, height: int, width: int) -> dict[str, Tensor]:
    return {"pixels": torch.randn(count, 3, height, width)}


@dataclass
class Network:
    module: Any
    data_sets: list[dict[str, Tensor]]  # it is exported on the first
    open_axes: dict[int, str]
    traced_opset: int = 17
    dynamo_opset: int = 20


def networks() -> dict[str, Network]:
    torch.manual_seed(1)
    texts = [sentences(7, 3, 5), sentences(11)]
    text_axes, picture_axes = {0: "batch", 1: "length"}, {0: "batch", 2: "height", 3: "width"}
    found = {
        "bert": Network(Bert(), texts, text_axes, traced_opset=11),
        "gpt2": Network(Gpt2(), texts, text_axes),
        "llama": Network(Llama(), texts, text_axes, traced_opset=14, dynamo_opset=23),
        "vit": Network(Vit(), [pictures(2, 8, 12), pictures(1, 8, 12)], {0: "batch"}),
        "resnet": Network(ResNet(), [pictures(2, 17, 10)], picture_axes, traced_opset=9),
        "mobilenet": Network(MobileNet(), [pictures(2, 9, 12)], picture_axes, traced_opset=13),
        "unet": Network(UNet(), [pictures(2, 8, 12)], {0: "batch"}, dynamo_opset=21),
    }
    # Fresh normalisations are all ones and zeros, which would hide a misplaced one.
    for network in found.values():
        for name, tensor in network.module.eval().state_dict().items():
            if tensor.is_floating_point():
                tensor += 0.5 * torch.rand_like(tensor) if "var" in name else 0.2 * torch.randn_like(tensor)
    return found
