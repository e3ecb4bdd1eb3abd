"""Our speedrun network in PyTorch."""

from torch import nn


def norm(channels: int) -> nn.Module:
    layer = nn.BatchNorm2d(channels, momentum=0.4)
    layer.weight.requires_grad = False
    return layer


def stage(channels: int, filters: int) -> list[nn.Module]:
    first = nn.Conv2d(channels, filters, 3, padding=1, bias=False)
    second = nn.Conv2d(filters, filters, 3, padding=1, bias=False)
    return [
        first,
        nn.MaxPool2d(2, ceil_mode=True),
        norm(filters),
        nn.GELU(),
        second,
        norm(filters),
        nn.GELU(),
    ]


def build(widths: tuple[int, ...] = (64, 256, 256), classes: int = 10) -> nn.Module:
    whitening = nn.Conv2d(3, 24, 2, bias=False).requires_grad_(False)
    layers = [whitening, nn.GELU()]
    for channels, filters in zip((24, *widths), widths, strict=False):
        layers += stage(channels, filters)
    return nn.Sequential(
        *layers, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(widths[-1], classes, bias=False)
    )
