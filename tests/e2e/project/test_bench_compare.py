"""bench/compare leaves out no precision that the processor has, and divides by the fastest peer."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "bench")
    return importlib.import_module


@pytest.mark.parametrize(
    ("flags", "avx2", "emulated"),
    [
        ("avx2 avx512f avx512_vnni f16c", False, {"bf16", "fp16"}),
        ("avx512f avx512_bf16", False, {"fp16"}),
        ("amx_bf16 avx512_fp16", False, set()),
        ("amx_bf16 avx512_fp16", True, {"bf16", "fp16"}),
        ("asimd asimdhp bf16", False, set()),
    ],
)
def test_only_precisions_without_instructions_are_left_out(bench, tmp_path, flags, avx2, emulated):
    cpuinfo = tmp_path / "cpuinfo"
    cpuinfo.write_text(f"flags\t\t: {flags}\n")
    assert set(bench("compare_variants").emulated_precisions(avx2, cpuinfo)) == emulated


def test_the_summary_divides_by_the_fastest_peer_round_by_round(bench, capsys):
    report = bench("compare_report")
    result = report.Result(
        bench("compare_workloads").WORKLOADS["infer1"],
        ours=report.Side("resnet", "bf16", [30, 12, 60]),
        ours_fp32=report.Side("resnet", "fp32", [11, 11, 11]),
        other_build=report.Side("the other build", "fp32", [44, 44, 44]),
        peers=[report.Side("Erratic", "fp32", [5, 90, 5]), report.Side("Steady", "bf16", [10, 12, 30])],
    )
    report.print_summary([result])
    cells = capsys.readouterr().out.splitlines()[-1].strip("| ").split(" | ")
    assert cells[2:] == ["bf16", "Steady, bf16", "2.00 (1.00 to 3.00)", "0.25 (0.25 to 0.25)"]
