"""Google's Bigtable emulator, reached through a proxy that does what the service may and it does not."""

import itertools
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from support.data import TINY, class_folders, encoded, record, result, write

TABLE = ["--bigtable_instance", "my-instance", "--bigtable_project", "my-project"]
SERVICE = "google.bigtable.v2.Bigtable"


@pytest.fixture
def faults(table, emulator, require, monkeypatch):
    """Puts the proxy in the way, and counts what it did."""
    grpc, wire = require("grpc"), require("google.cloud.bigtable_v2.types.bigtable")
    upstream = grpc.insecure_channel(emulator, [("grpc.enable_http_proxy", 0)])
    chance, done = random.Random(0), Counter()
    rows, statuses = wire.ReadRowsResponse.pb(), wire.MutateRowsResponse.pb()

    internal = ["Received RST_STREAM with error code 2", "Received Rst Stream"]
    internal += ["Received unexpected EOS on DATA frame from server"]
    breaks = itertools.cycle(
        [(grpc.StatusCode.UNAVAILABLE, "the tablet moved")]
        + [(grpc.StatusCode.INTERNAL, text) for text in internal]
    )

    def relay(method, request):
        return upstream.unary_stream(f"/{SERVICE}/{method}")(request)

    def happens(name, share):
        done[name] += (happened := chance.random() < share)
        return happened

    def read_rows(request, context):
        done["resumed"] += wire.ReadRowsRequest.deserialize(request).rows.row_ranges[0].start_key_open != b""
        for reply in relay("ReadRows", request):
            [cell] = rows.FromString(reply).chunks
            value, head = cell.value, rows.CellChunk()
            head.CopyFrom(cell)
            head.commit_row, head.value, head.value_size = False, value[:7], len(value) + (not value)
            if happens("reset", 0.1):
                yield rows(chunks=[head, {"reset_row": True}]).SerializeToString()
            if happens("broken", 0.05):
                yield rows(chunks=[head]).SerializeToString()
                context.abort(*next(breaks))
            if value and happens("split", 0.7):
                yield rows(
                    chunks=[head, {"value": value[7:40], "value_size": len(value)}]
                ).SerializeToString()
                yield rows(chunks=[{"value": value[40:], "commit_row": True}]).SerializeToString()
            else:
                yield reply

    def mutate_rows(request, context):
        parsed = wire.MutateRowsRequest.pb().FromString(request)
        if len(parsed.entries) < 2 or not happens("row refused", 0.6):
            return relay("MutateRows", request)
        del parsed.entries[-1]
        refusal = statuses(entries=[{"index": len(parsed.entries), "status": {"code": 14}}])
        return iter([*relay("MutateRows", parsed.SerializeToString()), refusal.SerializeToString()])

    def sample_row_keys(request, context):
        keys = [b"train_0000000050", b"train_00000001", b"u", b""]
        return (wire.SampleRowKeysResponse.pb()(row_key=key).SerializeToString() for key in keys)

    methods = {"ReadRows": read_rows, "MutateRows": mutate_rows, "SampleRowKeys": sample_row_keys}
    handlers = {name: grpc.unary_stream_rpc_method_handler(method) for name, method in methods.items()}
    server = grpc.server(ThreadPoolExecutor(16), [grpc.method_handlers_generic_handler(SERVICE, handlers)])
    monkeypatch.setenv("BIGTABLE_EMULATOR_HOST", f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
    server.start()
    yield done
    server.stop(0)


def fill(table, prefix, count):
    """Training row i is an image of the grey level i. It returns the same as TFRecords."""
    first = 0 if prefix.startswith("train") else 200
    records = [
        record(encoded(Image.new("RGB", (8, 8), (first + index,) * 3), "PNG"), 1 + index % 2)
        for index in range(count)
    ]
    rows = [table.direct_row(f"{prefix}{index:010}") for index in range(count)]
    for row, framed in zip(rows, records, strict=True):
        row.set_cell("tfexample", b"example", framed[12:-4])
        row.set_cell("tfexample", b"note", b"another column")
    assert all(status.code == 0 for status in table.mutate_rows(rows))
    return b"".join(records)


@pytest.mark.parametrize("ranks", [1, 3])
def test_training_sees_every_row_once_an_epoch(resnet, mpirun, table, faults, tmp_path, ranks):
    fill(table, "train_", 180)
    fill(table, "validation_", 10)
    flags = [
        "train",
        *TABLE,
        "--model_dir",
        tmp_path,
        "--batch_size",
        ranks,
        "--train_epochs",
        2,
        "--mode=train",
    ]
    flags += ["--cache_dir", tmp_path / "cache", "--ranks", ranks, "--learning_rate", 0]
    program = {"program": "tests/seen_examples"}
    done = resnet(*flags, **program) if ranks == 1 else mpirun(ranks, *flags, **program).finish()
    assert "Bigtable rows, 180 training and 10 validation" in done.stderr
    counts = load_file(tmp_path / f"model-{360 // ranks}.safetensors")
    # The model sums, for each grey level, how often it came and at which steps.
    seen, steps = (counts[name][:180] * ranks for name in ("times", "steps"))
    assert seen == pytest.approx(2, abs=1e-3)
    assert (counts["first_epoch"][:180] * ranks) == pytest.approx(1, abs=1e-3)
    assert abs(np.corrcoef(steps, np.arange(180))[0, 1]) < 0.3
    assert all(faults[name] for name in ("reset", "broken", "split", "resumed")), faults


def test_a_table_trains_and_resumes_as_the_same_records_in_files_do(resnet, table, faults, weights, tmp_path):
    for prefix, count in (("train", 150), ("validation", 10)):
        write(tmp_path / f"data/{prefix}-0", fill(table, prefix + "_", count))
    flags = ["train", "--json", *TINY, "--train_steps", 30, "--model_dir"]
    local = result(resnet(*flags, tmp_path / "local", "--data_dir", tmp_path / "data"))
    resnet(*flags, tmp_path / "run", *TABLE, "--max_train_steps", 11)
    resnet(*flags, tmp_path / "run", "--cache_dir", tmp_path / "new machine")
    assert weights(tmp_path / "run") == weights(tmp_path / "local")
    assert result(resnet("eval", "--json", "--model_dir", tmp_path / "run"))["top1"] == local["top1"]


def test_convert_writes_the_originals_layout(resnet, mpirun, table, faults, require, tmp_path):
    class_folders(tmp_path / "train", 50)
    class_folders(tmp_path / "val", 2, first=100)
    flags = ["convert", "--json", "--data_dir", tmp_path, *TABLE]
    assert (
        result(mpirun(2, *flags).finish())
        == result(resnet(*flags))
        == {"train": 150, "validation": 6, "skipped": 0}
    )
    assert faults["row refused"]
    rows = {
        row.row_key.decode(): row.cells["tfexample"][b"example"] for row in table.read_rows(start_key=b"t")
    }
    assert list(rows) == [f"train_{i:010}" for i in range(150)] + [f"validation_{i:010}" for i in range(6)]
    parse = require("tensorflow").train.Example.FromString
    features = [parse(cell.value).features.feature for [cell] in rows.values()]
    stored = {
        (each["image/encoded"].bytes_list.value[0], each["image/class/label"].int64_list.value[0])
        for each in features
    }
    labels = {"blue": 1, "green": 2, "red": 3}
    assert stored == {(path.read_bytes(), labels[path.parent.name]) for path in tmp_path.glob("*/*/*.jpg")}


@pytest.mark.parametrize(
    "flags, status, message",
    [
        ([], 1, "has no row 'train_...' with the column tfexample:example"),
        (["--bigtable_table", "other"], 1, "other: cannot read: .* check that the table exists"),
        (["--bigtable_column_family="], 2, "bigtable_column_family"),
    ],
)
def test_a_wrong_table_is_named(resnet, table, tmp_path, flags, status, message):
    assert re.search(message, resnet("train", *TABLE, *flags, "--model_dir", tmp_path, status=status).stderr)


def test_test_rows_validate_only_where_there_are_no_validation_rows(resnet, table):
    fill(table, "train_", 8)
    fill(table, "test_", 4)
    assert result(resnet("check", "--json", *TABLE))["validation"] == 4
    fill(table, "validation_", 2)
    assert result(resnet("check", "--json", *TABLE))["validation"] == 2
