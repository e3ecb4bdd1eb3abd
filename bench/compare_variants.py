"""The peers in each of their precisions, and which of those a processor can run natively."""

from dataclasses import dataclass
from pathlib import Path

from compare_workloads import Workload

NAMES = {
    "pytorch": "PyTorch eager",
    "pytorch-compiled": "PyTorch compiled",
    "tensorflow": "TensorFlow",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "onnxruntime-int8": "ONNX Runtime",
    "openvino-int8": "OpenVINO",
}
PRECISIONS = {
    "pytorch": ["fp32", "bf16"],
    "pytorch-compiled": ["fp32", "bf16"],
    "tensorflow": ["fp32", "bf16"],
    "onnxruntime": ["fp32"],
    "openvino": ["fp32", "bf16", "fp16", "default"],
    "onnxruntime-int8": ["fp32"],
    "openvino-int8": ["fp32", "default"],
}
PYTORCH_PEERS = ["pytorch", "pytorch-compiled"]
# In /proc/cpuinfo. The last of each is Arm's.
NATIVE_FLAGS = {"bf16": ["avx512_bf16", "amx_bf16", "bf16"], "fp16": ["avx512_fp16", "amx_fp16", "asimdhp"]}


@dataclass(frozen=True)
class Variant:
    peer: str
    precision: str  # for an int8 peer, of the layers that stay in float

    def name(self, taken: str) -> str:
        """`taken` is the precision that it ran in: OpenVINO quietly replaces one that it cannot run."""
        if self.precision == "default":
            return f"{NAMES[self.peer]} at its defaults"
        return NAMES[self.peer] + ("" if taken == self.precision else f" when asked for {self.precision}")


def peers_of(workload: Workload) -> list[str]:
    if workload.int8_of:
        return ["onnxruntime-int8", "openvino-int8"]
    if workload.inference:
        return ["onnxruntime", "openvino"]
    return [*PYTORCH_PEERS, "tensorflow"] if workload.is_resnet else PYTORCH_PEERS


def variants_of(workload: Workload) -> list[Variant]:
    return [Variant(peer, precision) for peer in peers_of(workload) for precision in PRECISIONS[peer]]


def emulated_precisions(avx2: bool, cpuinfo: Path = Path("/proc/cpuinfo")) -> dict[str, str]:
    """Those that the peers would have no instructions for, each with the reason."""
    if avx2:
        return {precision: f"--avx2 allows no {precision} instructions" for precision in NATIVE_FLAGS}
    present = set(cpuinfo.read_text().split())
    return {
        precision: f"this processor has no native {precision} ({', '.join(flags)})"
        for precision, flags in NATIVE_FLAGS.items()
        if present.isdisjoint(flags)
    }
