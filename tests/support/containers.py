"""Archives, WebDataset shards and TFDS's records, written without the product's help."""

import io
import json
import struct
import tarfile
import zipfile

from support.data import field, masked_crc, varint


def zip_bytes(files, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def tar_bytes(files):
    """A file's content is bytes, or a link's type and target."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
            else:
                entry.type, entry.linkname = content
                archive.addfile(entry)
    return stream.getvalue()


def tfds_record(image, label, image_name="image", label_name="label"):
    features = {image_name: field(1, field(1, image)), label_name: field(3, field(1, varint(label % 2**64)))}
    entries = (field(1, field(1, name.encode()) + field(2, value)) for name, value in features.items())
    payload = field(1, b"".join(entries))
    length = struct.pack("<Q", len(payload))
    return length + masked_crc(length) + payload + masked_crc(payload)


def tfds_features(image="image", **labels):
    """features.json, for labels with these numbers of classes."""
    package = "tensorflow_datasets.core.features"
    features = {image: {"pythonClassName": f"{package}.image_feature.Image", "image": {"dtype": "uint8"}}}
    for name, classes in labels.items():
        features[name] = {
            "pythonClassName": f"{package}.class_label_feature.ClassLabel",
            "classLabel": {"numClasses": str(classes)},
        }
    return json.dumps({"featuresDict": {"features": features}}).encode()
