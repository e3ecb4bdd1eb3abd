"""Writes the inputs that each fuzz target starts from. Usage: seeds.py FOLDER"""

import gzip
import json
import lzma
import sys
from argparse import Namespace
from collections import OrderedDict
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import save
from support.containers import tar_bytes, tfds_features, tfds_record, zip_bytes
from support.data import cifar_records, encoded, field, idx, masked_crc, photo, record, write
from support.torch_files import View, torch_plain, torch_zip

PART = b"\n--\n"
CHECKPOINT = Path(__file__).parents[1] / "fixtures/0852c3e/export/1/model.safetensors"


def netpbm():
    floats = np.linspace(0, 1, 6, dtype="<f4").tobytes()
    plain = [b"P1 3 2 010\n1 1 0", b"P2\n# note\n2 1 15\n0 15", b"P3 1 1 999 1 20 300\n"]
    raw = [b"P4 9 1\n\xaa\x80", b"P5 2 1 4095\n\x0f\xff\x00\x01", b"P6 1 1 255\nabc"]
    return [*plain, *raw, b"Pf 3 2 -1.0\n" + floats, b"PF 2 1 1\n" + floats, b'<?xml version="1.0"?><svg/>']


def tfrecord():
    records = [record(encoded(photo((99, 99, 99), label, (8, 8))), label) for label in (0, 1)]
    shard = b"".join(records)
    return [shard, gzip.compress(shard), b"!" + PART.join(framed[12:-4] for framed in records)]


def tensor_bundle():
    data = np.arange(6, dtype=np.float32).tobytes()
    tensor = (
        b"\x08\x01"
        + field(2, field(2, b"\x08\x02") + field(2, b"\x08\x03"))
        + b"\x28\x18\x35"
        + masked_crc(data)
    )
    entries = b"".join(
        bytes([0, len(key), len(value)]) + key + value
        for key, value in [(b"", b"\x08\x01"), (b"kernel", tensor)]
    )
    return [b"!" + entries + bytes(4) + PART + data]


def safetensors():
    with safe_open(CHECKPOINT, "np") as stored:
        metadata = stored.metadata()
    tensors = {"a": np.ones((2, 3), np.float32), "b": np.ones(1, np.int64)}
    texts = b"!" + metadata["graph"].encode() + PART + metadata["preprocessing"].encode()
    return [texts, save(tensors, {"resnet_format_version": "1", "checksum": "0"})]


def csv():
    lists = [
        "path,label\na.jpg,cat\n",
        'Title\r\nlabel;file;n\r\n"x ""y""";a.jpg;1\r\n',
        "a.jpg 3\n",
        "a.jpg\tb",
        "id,oak,ash,split\n7.0,1,0,train\na,0,1,val\n",
        "a.jpg   1.0   True\n7.png   NaN   False\n",
        '{"file_name": "a.jpg", "label": ["x"]}\n{"file_name": "7.png", "label": 1}\n',
        '[{"data": {"image": "a.jpg"}, "annotations": [{"result": [{"value": {"choices": ["x"]}}]}]}]',
    ]
    settings = ['!a: "b\\x41" # c\n--d=1\n--e\n', '!{"a": [1], "b": null}', "!a=1,b=30,60"]
    return [text.encode() for text in lists + settings] + [lists[0].encode("utf-16")]


def idx_files():
    labels, images = idx(np.arange(3)), idx(np.ones((3, 2, 4)))
    return [labels + PART + images, gzip.compress(labels) + PART + gzip.compress(images)]


def cifar():
    names = [b"\n".join(b"c%d" % number for number in range(count)) for count in (10, 100)]
    return [names[0] + PART + cifar_records(2, 10), b"!" + names[1] + PART + cifar_records(2, 100, 2)]


def exif():
    tags = Image.Exif()
    tags[0x0112] = 6
    image = photo((99, 150, 99), 0, (19, 17))
    jpegs = [{}, {"progressive": True}, {"subsampling": 0, "restart_marker_blocks": 2}, {"optimize": True}]
    return [
        tags.tobytes(),
        *(encoded(image, exif=tags, **options) for options in jpegs),
        *(encoded(image.convert(mode), exif=tags) for mode in ("L", "CMYK")),
        *(encoded(image, kind, exif=tags) for kind in ("PNG", "WEBP", "GIF")),
        *(encoded(image.convert(mode), "BMP") for mode in ("1", "P", "RGB", "RGBA")),
    ]


def request():
    bodies = [
        {"instances": [{"b64": "AAEC"}, {"b64": "_-8="}], "signature_name": "classify"},
        {"instances": [{"image_bytes": {"b64": "AAEC"}}, "data:image/png;base64,AAEC"]},
        {"inputs": {"input": [[[[1, 2.5, -3e2]], [[4, 5, 6]]]]}},
    ]
    head = b"!POST /v1/models/m:predict HTTP/1.1\r\nAuthorization: Bearer t\r\n"
    packed = gzip.compress(b"{}" * 99) * 2
    return [
        head + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(packed) + packed,
        *(json.dumps(body).encode() for body in bodies),
        head + b"Content-Length: 2\r\nExpect: 100-continue\r\n\r\n{}GET / HTTP/1.0\r\n\r\n",
        head + b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
    ]


def infer():
    def body(datatype, shape, raw=None, **fields):
        tensor = {"name": "images", "datatype": datatype, "shape": shape} | fields
        if raw:
            tensor["parameters"] = {"binary_data_size": len(raw)}
        outputs = [{"name": "labels", "parameters": {"binary_data": False}}]
        request = {
            "id": "1",
            "inputs": [tensor],
            "outputs": outputs,
            "parameters": {"binary_data_output": True},
        }
        return json.dumps(request).encode() + PART + (raw or b"")

    return [
        body("BYTES", [2, 1], data=[["AAEC" * 99], ["data:,P1"]]),
        body("BYTES", [2], b"\3\0\0\0one\4\0\0\0AAEC"),
        body("FP32", [1, 2, 2, 1], data=[1, 2.5, -3e2, 4]),
        body("FP32", [1, 1, 2, 1], bytes(8)),
        body("UINT8", [1, 2, 1, 1], data=[[[[1]], [[2]]]]),
        body("UINT8", [1, 1, 1, 3], b"abc"),
    ]


def upload():
    file = b'--a b\r\nContent-Disposition: form-data; name="f"; filename="1.png"\r\n\r\none\r\n'
    top_k = b'--a b \r\nContent-Disposition: form-data; name="top_k"\r\n\r\n2\r\n'
    form = b'multipart/form-data; boundary="a b"' + PART + b"preamble\r\n" + file + top_k + file + b"--a b--"
    return [form, b"data:image/png;base64,AAEC%3D", b"data:,P1%201%201%200"]


def serving_config():
    policies = [b"all {}", b"latest { num_versions: 2 }", b"specific { versions: [1, 2] }"]
    model = b"""mmodel_config_list { config { name: "a" base_path: '/b' model_platform: "tensorflow" # note
        model_version_policy { %s } version_labels { key: "stable" value: 1 } logging_config {} } }"""
    return [
        *(model % policy for policy in policies),
        b"bmax_batch_size { value: 8 } batch_timeout_micros { value: 5 } max_enqueued_batches { value: 9 }",
        b'pprometheus_config { enable: true, path: "/m" }',
        b'sserver_key: "k" server_cert: "c" custom_ca: "a" client_verify: true',
    ]


def archive():
    files = {"train/a/1.jpg": b"one", "train/ros\u00e9/2.jpg": b"two" * 99}
    tar = tar_bytes(files)
    parts = [b"5a/\n", b"0a/b\ntext", b"2a/c\n../a/b", b"1d\na/b", b"0a\\e\n"]
    return [zip_bytes(files), tar, gzip.compress(tar), lzma.compress(tar), b"!" + PART.join(parts)]


def webdataset():
    image = encoded(photo((99, 99, 99), 0, (8, 8)))
    info = json.dumps({"splits": {"train": {"filenames": ["train-000.tar"]}}}).encode()
    labels = {"0.cls": b"1", "1.json": b'{"label": "oak"}', "2.txt": b"2.0"}
    files = {**labels, **{f"{number}.jpg": image for number in range(4)}}
    parts = [b"0%s\n%s" % (name.encode(), content) for name, content in files.items()]
    return [info + PART + tar_bytes(files), info + PART + b"!" + PART.join(parts)]


def tfds():
    records = [tfds_record(encoded(photo((99, 99, 99), 0, (8, 8))), label)[12:-4] for label in (0, 1, -1)]
    names = [b"-train.tfrecord-00000-of-00001", b"-val-{0..2}.tfrec"]
    return [PART.join([name, tfds_features(label=2), *records]) for name in names]


def torch():
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    weights = OrderedDict(a=View.of(matrix), b=View.of(matrix.T), c=View.of(np.ones(2, np.float16)))
    checkpoint = {"epoch": 2**40, "args": Namespace(rate=0.1, sizes=[1, {2}]), "state_dict": weights}
    plain = [torch_plain(saved, protocol) for saved in (weights, checkpoint) for protocol in (2, 4)]
    return [*plain, torch_zip(checkpoint)]


if __name__ == "__main__":
    for make in (
        netpbm,
        tfrecord,
        tensor_bundle,
        safetensors,
        csv,
        idx_files,
        cifar,
        exif,
        request,
        infer,
        upload,
        serving_config,
        archive,
        webdataset,
        tfds,
        torch,
    ):
        for number, seed in enumerate(make()):
            write(Path(sys.argv[1], make.__name__.removesuffix("_files"), f"seed{number}"), seed)
