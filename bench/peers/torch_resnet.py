"""The networks of shapes.py in PyTorch."""

import torch
from shapes import SHAPES
from torch import nn


def conv_norm(channels: int, filters: int, size: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(channels, filters, size, stride, size // 2, bias=False), nn.BatchNorm2d(filters)]


class Block(nn.Module):
    def __init__(self, channels: int, width: int, stride: int, bottleneck: bool, project: bool) -> None:
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        relu = nn.ReLU(inplace=True)
        if bottleneck:
            first = [*conv_norm(channels, width, 1), relu, *conv_norm(width, width, 3, stride)]
        else:
            first = conv_norm(channels, width, 3, stride)
        self.main = nn.Sequential(*first, relu, *conv_norm(width, self.outputs, 1 if bottleneck else 3))
        self.shortcut = nn.Sequential(*(conv_norm(channels, self.outputs, 1, stride) if project else []))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.main(x)
        y += self.shortcut(x)
        return y.relu_()


def build(depth: int) -> nn.Module:
    stages, channels, bottleneck, _, classes = SHAPES[depth]
    if bottleneck:
        layers = [*conv_norm(3, channels, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    else:
        layers = [*conv_norm(3, channels, 3), nn.ReLU(inplace=True)]
    first_width = channels
    for stage, blocks in enumerate(stages):
        for index in range(blocks):
            stride = 2 if stage > 0 and index == 0 else 1
            layers.append(Block(channels, first_width << stage, stride, bottleneck, project=index == 0))
            channels = layers[-1].outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes))
