"""What may lie beside a data set: labels in formats that are not read, and the clutter of real downloads."""

import gzip
import hashlib
import json
import pickle
import sqlite3
import zipfile
from contextlib import closing

from support.data import encoded, photo, write

LINE_FORMATS = {
    "yaml": "{name}: {label}",
    "yml": "- file: {name}\n  width: 24\n  kind: {label}",
    "toml": '[[item]]\nverdict = "{label}"\nsource = "{name}"',
    "ini": "[{name}]\nresult={label}",
    "xml": '<item src="{name}"><kind>{label}</kind></item>',
    "md": "| {name} | {label} |",
    "html": '<tr><td><img src="{name}"></td><td>{label}</td></tr>',
    "lst": "{number}\t{label}\t{name}",
    "arff": "'{name}',{label}",
    "dat": "{label} {name}",
    "txt": "{name} -> {label}",
    "json": '{{"asset": {{"uri": "{name}"}}, "votes": [{{"answer": "{label}"}}]}}',
    "sql": "INSERT INTO photos VALUES ({number}, '{name}', '{label}');",
}


def as_lines(path, pairs, random):
    extension = random.choice(list(LINE_FORMATS))
    lines = [LINE_FORMATS[extension].format(name=n, label=x, number=i) for i, (n, x) in enumerate(pairs)]
    encoding = random.choice(["utf-8", "utf-8", "utf-16"])
    return write(path.with_suffix(f".{extension}"), "\n".join(lines).encode(encoding))


def below_their_classes(path, pairs, random):
    groups = {label: [name for name, other in pairs if other == label] for _, label in pairs}
    return write(
        path.with_suffix(".json"), json.dumps({"groups": groups}, indent=random.choice([None, 2])).encode()
    )


def as_columns(path, pairs, random):
    columns = {"file": [name for name, _ in pairs], "y": [label for _, label in pairs]}
    return write(path.with_suffix(".json"), json.dumps({"columns": columns}).encode())


def as_database(path, pairs, random):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path.with_suffix(".sqlite"))) as database, database:
        database.execute("CREATE TABLE photos (name, label)")
        database.executemany("INSERT INTO photos VALUES (?, ?)", pairs)
    return path.with_suffix(".sqlite")


def as_pickle(path, pairs, random):
    return write(path.with_suffix(".pkl"), pickle.dumps(dict(pairs)))


def as_compressed_list(path, pairs, random):
    return write(path.with_suffix(".csv.gz"), gzip.compress("".join(f"{n},{x}\n" for n, x in pairs).encode()))


UNKNOWN_FORMATS = [
    *[as_lines] * 6,
    below_their_classes,
    as_columns,
    as_database,
    as_pickle,
    as_compressed_list,
]


def add_clutter(root, random):
    """A random half of it."""
    images = sorted(root.rglob("*.jpg"))
    names = [str(path.relative_to(root)) for path in images]
    digests = [hashlib.md5(path.read_bytes()).hexdigest() for path in images]
    checksums = "".join(f"{digest}  {name}\n" for digest, name in zip(digests, names, strict=True))
    outputs = [f"{name}: {random.choice(['right', 'wrong'])}\n" for name in names]
    files = {
        "README.md": f"# Leaves\n\nThree classes, such as ![one]({names[0]}).\n",
        "LICENSE.txt": "".join(
            f"{name} CC-BY by {random.choice('ABC')} - https://example.org\n" for name in names
        ),
        "sources.csv": "file,author,license\n"
        + "".join(f"{n},{random.choice('AB')},CC{random.choice('01')}\n" for n in names),
        "notebooks/train.ipynb": json.dumps({"cells": [{"outputs": [{"text": outputs}]}]}),
        "train.py": "import resnet\n",
        "sample_submission.csv": "id,label\n"
        + "".join(f"{path.name},{random.choice('01')}\n" for path in images),
        "MD5SUMS": checksums,
        "files.md5": checksums,
        "manifest.txt": "\n".join(names),
        "sizes.json": json.dumps(
            [{"file": name, "width": random.choice([24, 48]), "height": 20} for name in names]
        ),
        "regions.txt": "".join(
            f"{name} {random.randint(2, 5)} {random.randint(2, 5)} 20 18\n" for name in names
        ),
        "dataset-metadata.json": json.dumps({"title": "Leaves", "licenses": [{"name": "CC0-1.0"}]}),
        "dataset_infos.yaml": "splits:\n- train\n- test\n",
    }
    for name in random.sample(list(files), len(files) // 2):
        write(root / name, files[name].encode())
    if random.random() < 0.5:
        write(root / "README.rst", b"Leaves")
        write(root / "assets/banner.png", encoded(photo((99, 99, 99), 1), "PNG"))
        with zipfile.ZipFile(root / "leaves.zip", "w") as archive:
            for name in names:
                archive.write(root / name, name)
    thumbnails = random.choice(["thumbnails", ".thumbnails", "@eaDir"])
    for path in images if random.random() < 0.5 else []:
        write(path.parent / thumbnails / path.name, encoded(photo((99, 99, 99), 0, size=(8, 8))))
        write(path.parent / "Thumbs.db", path.name.encode("utf-16"))
