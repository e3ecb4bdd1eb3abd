"""The newest jaxlib compiles and runs our StableHLO, and gets the reference back end's results."""

import collections

import numpy as np
from safetensors import deserialize, safe_open

DTYPES = {
    "F32": "float32",
    "F16": "float16",
    "BF16": "bfloat16",
    "I32": "int32",
    "U8": "uint8",
    "BOOL": "bool",
}


Port = collections.namedtuple("Port", "name split value")


def numbered(path, facts, kind):
    """The tensors kind/0, kind/1 and so on."""
    stored = {key: entry for key, entry in deserialize(path.read_bytes()) if key.startswith(kind)}
    ports = []
    for key in (f"{kind}/{index}" for index in range(len(stored))):
        value = np.frombuffer(stored[key]["data"], DTYPES[stored[key]["dtype"]]).reshape(stored[key]["shape"])
        spread, name = facts[key].split(" ", 1)
        ports.append(Port(name, spread == "split", value))
    return ports


def run(jax, text, arguments, replicas):
    """Each result, as a list with a part for each replica."""
    from jax.extend.backend import get_backend, get_compile_options
    from jaxlib import xla_client

    devices = jax.devices()[:replicas]
    options = get_compile_options(replicas, 1, np.arange(replicas).reshape(-1, 1))
    options.env_option_overrides = [("xla_cpu_enable_fast_min_max", False)]  # as the back end asks
    program = get_backend().compile_and_load(text, xla_client.DeviceList(tuple(devices)), options)
    mesh = jax.sharding.Mesh(devices, "replica")
    placed = [
        jax.device_put(value, jax.NamedSharding(mesh, jax.P("replica") if split else jax.P()))
        for _, split, value in arguments
    ]
    return program.execute_sharded(placed).disassemble_into_single_device_arrays()


def assert_close(actual, expected, tolerance, message):
    """The measure of close_to() in tests/backends/cases."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), message
    tolerance = 0 if expected.dtype.kind in "biu" else tolerance
    actual, expected = actual.astype(float), expected.astype(float)
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
    typical = np.sort(sizes)[sizes.size // 2] if sizes.size else 0
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * typical, err_msg=message)


def assert_same_step(before, actual, expected, message):
    """The measure of StepErrors there."""
    assert abs(actual["loss"] - expected["loss"]) <= 1e-4, message
    for name in before.keys() & expected.keys():
        old, got, wanted = (values[name].astype(float) for values in (before, actual, expected))
        rounding = np.finfo(np.float32).eps * np.abs(wanted)
        error = np.maximum(np.abs(got - wanted) - rounding, 0)
        assert np.linalg.norm(error) <= 1e-3 * np.linalg.norm(wanted - old), f"{message}: {name}"


def test_every_operator_case_and_training_step(resnet, require, tmp_path):
    jax = require("jax")
    jax.config.update("jax_num_cpu_devices", 4)
    resnet(tmp_path, program="tests/dump_cases")
    programs = sorted(tmp_path.glob("*.mlir"))
    assert {"step_resnet50_v2", "step_on_four_devices"} < {path.stem for path in programs}
    for program in programs:
        tensors = program.with_suffix(".safetensors")
        with safe_open(tensors, "np") as stored:
            facts = stored.metadata()
        arguments, expected = (numbered(tensors, facts, kind) for kind in ("argument", "result"))
        results = run(jax, program.read_text(), arguments, int(facts["replicas"]))
        actual = [
            np.concatenate(parts) if port.split else np.array(parts[0])
            for parts, port in zip(results, expected, strict=True)
        ]
        if program.stem.startswith("step_"):
            before, after = ({port.name: port.value for port in ports} for ports in (arguments, expected))
            assert_same_step(before, dict(zip(after, actual, strict=True)), after, program.stem)
            continue
        for value, port in zip(actual, expected, strict=True):
            assert_close(value, port.value, float(facts["tolerance"]), f"{program.stem}: {port.name}")
