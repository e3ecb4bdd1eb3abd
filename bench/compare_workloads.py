"""What compare.py times."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    network: str  # a ResNet's depth, or one of timm's names
    batch: int
    inference: bool
    steps: int  # in each turn
    int8_of: str | None = None  # published weights, since they decide which of our layers stay in float
    image_size: int | None = None  # in place of the network's usual one

    @property
    def is_resnet(self) -> bool:
        return self.network.isdigit()

    @property
    def side(self) -> int:
        return self.image_size or (32 if self.network in ("20", "speedrun") else 224)

    @property
    def title(self) -> str:
        name = f"ResNet-{self.network}" if self.is_resnet else self.network
        work = "in int8" if self.int8_of else "inference" if self.inference else "training"
        return f"{name} {work}, batch {self.batch}" + (f", {self.side} pixels" if self.image_size else "")


WORKLOADS = {
    "train50": Workload("50", 32, False, 2),
    "train20": Workload("20", 128, False, 7),
    "train-speedrun": Workload("speedrun", 250, False, 3),
    "infer1": Workload("50", 1, True, 31),
    "infer16": Workload("50", 16, True, 3),
    "train-vit": Workload("vit_small_patch16_224", 16, False, 2),
    "train-convnext": Workload("convnext_tiny", 16, False, 2),
    "train-efficientnet": Workload("efficientnet_b0", 16, False, 3),
    "train-mobilenet": Workload("mobilenetv3_large_100", 16, False, 5),
    "infer-vit": Workload("vit_small_patch16_224", 1, True, 31),
    "infer-vit16": Workload("vit_small_patch16_224", 16, True, 3),
    "infer-convnext": Workload("convnext_tiny", 1, True, 31),
    "infer-efficientnet": Workload("efficientnet_b0", 1, True, 101),
    "infer-mobilenet": Workload("mobilenetv3_large_100", 1, True, 201),
    "int8-1": Workload("50", 1, True, 61, "timm/resnet50.a1_in1k"),
    "int8-16": Workload("50", 16, True, 5, "timm/resnet50.a1_in1k"),
    "int8-vit": Workload(
        "vit_small_patch16_224", 1, True, 31, "timm/vit_small_patch16_224.augreg_in21k_ft_in1k"
    ),
    "int8-efficientnet": Workload("efficientnet_b0", 1, True, 101, "timm/efficientnet_b0.ra_in1k"),
}


def workloads_of(network: str, image_size: int | None) -> list[Workload]:
    """Training and inference of a network that is not in the list."""
    return [
        Workload(network, 16, False, 3, image_size=image_size),
        Workload(network, 1, True, 31, image_size=image_size),
    ]
