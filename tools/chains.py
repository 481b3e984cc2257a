"""The four chains of cases/large/chains.json, as PyTorch modules."""

import torch
from torch.nn import functional


class ToPlanar(torch.nn.Module):  # type: ignore[misc]
    """uint8 frames of (N, H, W, 3), resized if `side` is given, to normalised planes of float16."""

    def __init__(self, side: int | None = None) -> None:
        super().__init__()
        self.side = side
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        planes = x.permute(0, 3, 1, 2).float()
        if self.side is not None:
            planes = functional.interpolate(planes, (self.side, self.side), mode="bilinear", antialias=True)
        return ((planes / 255 - self.mean) / self.deviation).half().contiguous()


class BiasGeluResidual(torch.nn.Module):  # type: ignore[misc]
    def forward(self, bias: torch.Tensor, skip: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        return functional.gelu(x + bias) + skip


class ScaleMaskBias(torch.nn.Module):  # type: ignore[misc]
    def forward(self, bias: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        causal = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
        return torch.where(causal, scores * 0.125, -torch.inf) + bias


def chains(side: int) -> dict[str, torch.nn.Module]:
    """By the name of their case. They take the case's inputs in order of name."""
    return {
        "frames_resized_to_planar_f16": ToPlanar(side),
        "frames_cast_then_resized_f16": ToPlanar(side),
        "frames_to_planar_f16": ToPlanar(),
        "bias_gelu_residual_f16": BiasGeluResidual(),
        "scale_mask_bias_f16": ScaleMaskBias(),
    }
