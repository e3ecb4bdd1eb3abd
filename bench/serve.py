"""Serves ResNet-50 from JPEGs over loopback, in turns with `resnet bench --inference` on the same cores."""

import argparse
import base64
import http.client
import json
import socket
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import RESNET, THREADS, run_resnet, spread
from loader import make_photos


def latencies(port: int, bodies: list[bytes], seconds: float) -> list[float]:
    """Of one client that sends each request when it has the answer to the last."""
    connection, found = http.client.HTTPConnection("127.0.0.1", port), list[float]()
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        connection.request("POST", "/v1/models/default:predict", bodies[len(found) % len(bodies)])
        reply = connection.getresponse()
        if (text := reply.read()) and reply.status != 200:
            raise SystemExit(text.decode())
        found.append(time.perf_counter() - start)
    return found


def load(port: int, bodies: list[bytes], clients: int, seconds: float) -> tuple[float, list[float]]:
    """Images a second, and every request's latency."""
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        found = sum(pool.map(lambda client: latencies(port, bodies[client:], seconds), range(clients)), [])
    return len(found) / (time.perf_counter() - start), found


def measure(port: int, files: list[bytes], rounds: int, seconds: float) -> None:
    rows = [json.dumps({"instances": [{"b64": base64.b64encode(file).decode()}]}).encode() for file in files]
    loads = {"1 | raw image": (files, 1), "32 | raw image": (files, 32), "32 | JSON, base64": (rows, 32)}
    flags = ["--inference", "--resnet_size=50", "--device=cpu", "--dtype=fp32"]  # as the export is served
    engine, turns = [], []
    for _ in range(rounds):
        engine.append(run_resnet("bench", *flags)["images_per_second"])
        turns.append({name: load(port, *how, seconds) for name, how in loads.items()})
    print(f"`resnet bench --inference`, on {THREADS} cores: {spread(engine, 1)} images/s\n")
    print("| Clients | Body | Images/s | Share of `bench` | p50, ms | p99, ms |\n|---|---|---|---|---|---|")
    for name in loads:
        speeds = [turn[name][0] for turn in turns]
        shares = [ours / bare for ours, bare in zip(speeds, engine, strict=True)]
        cuts = statistics.quantiles((1000 * latency for turn in turns for latency in turn[name][1]), n=100)
        print(f"| {name} | {spread(speeds, 1)} | {spread(shares)} | {cuts[49]:.0f} | {cuts[98]:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/serve", description=__doc__)
    parser.add_argument(
        "photos", type=Path, help="any folder of JPEG photos, from which the requests are made"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=10, help="of each turn")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        make_photos(options.photos, Path(scratch, "photos"), 100)
        files = [path.read_bytes() for path in Path(scratch).glob("photos/*/*")]
        run_resnet(
            "export", "--pretrained=timm/resnet50.a1_in1k", "--format=safetensors", "--export_dir", scratch
        )
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        flags = [f"--model_base_path={scratch}", f"--rest_api_port={port}", "--port=0", "--device=cpu"]
        with subprocess.Popen([RESNET, "serve", *flags], stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr and any("curl" in line for line in server.stderr)
                measure(port, files, options.rounds, options.seconds)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
