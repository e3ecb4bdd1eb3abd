"""One data set, written in the many ways in which people keep theirs."""

import csv
import io
import json
from dataclasses import dataclass
from xml.etree import ElementTree

import openpyxl
from support.data import COLOURS, encoded, photo, write

SPLIT_NAMES = [
    ("train", "val", "test"),
    ("Training", "Validation", "Testing"),
    ("train_set", "valid_set", "test_set"),
    ("seg_train", "seg_val", "seg_test"),
    ("TRAIN", "DEV", "holdout"),
    ("trainImages", "validImages", "testImages"),
]
LABEL_HEADINGS = ["label", "Class", "ClassId", "choice", "breed", "colour"]
PATH_HEADINGS = ["path", "file_name", "image", "Filename", "id"]


@dataclass
class Example:
    name: str
    label: str
    split: int  # an index into train, validation and test
    content: bytes

    @property
    def file(self):
        return f"{self.name}.jpg"


def examples(random):
    """18 for training, 6 for validation and 3 for the test, in any order."""
    kinds = [(label, split) for label in COLOURS for split in [0] * 6 + [1] * 2 + [2]]
    names = random.sample(range(16**7, 16**8), len(kinds))
    made = [
        Example(f"x{name:x}", label, split, encoded(photo(COLOURS[label], seed)))
        for seed, ((label, split), name) in enumerate(zip(kinds, names, strict=True))
    ]
    random.shuffle(made)
    return made


def write_table(path, rows, random):
    """As one spreadsheet or another would save it."""
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=random.choice(",,;\t"),
        lineterminator=random.choice(["\n", "\r\n"]),
        quoting=random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(rows)
    write(path, text.getvalue().encode(random.choice(["utf-8", "utf-8-sig", "utf-16"])))


def write_columns(path, columns, random):
    order = random.sample(list(columns), len(columns))
    write_table(path, [order, *zip(*(columns[heading] for heading in order), strict=True)], random)


def by_split(data, names):
    return [(name, [example for example in data if example.split == i]) for i, name in enumerate(names)]


def write_images(data, place):
    for example in data:
        write(place(example) / example.file, example.content)


def class_folders(root, data, random):
    names = random.choice(SPLIT_NAMES)
    write_images(data, lambda e: root / names[e.split] / e.label)


def doubled_folders(root, data, random):
    names = random.choice(SPLIT_NAMES)
    write_images(data, lambda e: root / names[e.split] / names[e.split] / e.label)


def splits_within_classes(root, data, random):
    names = random.choice(SPLIT_NAMES)
    write_images(data, lambda e: root / e.label / names[e.split])


def classes_in_file_names(root, data, random):
    names = random.choice(SPLIT_NAMES)
    for number, example in enumerate(data):
        write(root / names[example.split] / f"{example.label}.{number}.jpg", example.content)


def hugging_face(root, data, random):
    as_lines = random.random() < 0.5
    for name, part in by_split(data, ["train", "validation", "test"]):
        # The label file wins over these folders.
        write_images(part, lambda e, name=name: root / name / f"camera_{e.name[-1] < '8'}")
        rows = [{"file_name": f"camera_{e.name[-1] < '8'}/{e.file}", "label": e.label} for e in part]
        if as_lines:
            write(root / name / "metadata.jsonl", "".join(json.dumps(row) + "\n" for row in rows).encode())
        else:
            write_table(root / name / "metadata.csv", [rows[0], *(row.values() for row in rows)], random)


def roboflow(root, data, random):
    for name, part in by_split(data, ["train", "valid", "test"]):
        write_images(part, lambda e, name=name: root / name)
        rows = [[e.file, *(f" {int(e.label == label)}" for label in COLOURS)] for e in part]
        write_table(root / name / "_classes.csv", [["filename", *(f" {c}" for c in COLOURS)], *rows], random)


def kaggle(root, data, random):
    path_heading, label_heading = random.choice(PATH_HEADINGS), random.choice(LABEL_HEADINGS)
    with_extension = random.random() < 0.5
    for name, part in by_split(data, ["train", "val", "test"]):
        write_images(part, lambda e, name=name: root / f"{name}_images")
        columns = {
            path_heading: [e.file if with_extension else e.name for e in part],
            label_heading: [e.label for e in part],
        }
        write_columns(root / f"{name}.csv", columns, random)


def split_column(root, data, random):
    names = random.choice(SPLIT_NAMES[:2])
    write_images(data, lambda e: root / f"images_part_{random.randint(1, 3)}")
    columns = {
        "image_id": [e.name for e in data],
        "dx": [e.label for e in data],
        "age": [random.randint(20, 80) for _ in data],
        random.choice(["split", "Usage", "subset"]): [names[e.split] for e in data],
    }
    write_columns(root / "metadata.csv", columns, random)


def one_hot(root, data, random):
    write_images(data, lambda e: root / "images")
    marks = random.choice([("0", "1"), ("0.0", "1.0"), ("FALSE", "TRUE")])
    for name, part in by_split(data, ["train", "valid", "test"]):
        columns = {label: [marks[e.label == label] for e in part] for label in COLOURS}
        write_columns(root / f"{name}.csv", {"image_id": [e.name for e in part], **columns}, random)


def caffe(root, data, random):
    write_images(data, lambda e: root / "my photos")
    for name, part in by_split(data, ["train", "val", "test"]):
        write(root / f"{name}.txt", "".join(f"my photos/{e.file} {e.label}\n" for e in part).encode())


def padded_columns(root, data, random):
    write_images(data, lambda e: root / "images")
    names = random.choice(SPLIT_NAMES[:2])
    lines = [f"{'images/' + e.file:30}{e.label:10}{names[e.split]}\n" for e in data]
    write(root / "labels.csv", "".join(lines).encode())


def label_studio(root, data, random):
    write_images(data, lambda e: root / "images")
    for name, part in by_split(data, ["train", "val", "test"]):
        tasks = [
            {
                "id": number,
                "data": {"image": f"/data/upload/3/{random.getrandbits(32):08x}-{e.file}"},
                "annotations": [{"result": [{"type": "choices", "value": {"choices": [e.label]}}]}],
            }
            for number, e in enumerate(part)
        ]
        write(root / f"{name}.json", json.dumps(tasks, indent=2).encode())


def tiny_imagenet(root, data, random):
    (_, train), (_, validation), (_, test) = by_split(data, SPLIT_NAMES[0])
    write_images(train, lambda e: root / "train" / e.label / "images")
    write_images(validation, lambda e: root / "val" / "images")
    write_images(test, lambda e: root / "test" / e.label)
    rows = "".join(f"{e.file}\t{e.label}\t0\t{random.randint(0, 9)}\t20\t18\n" for e in validation)
    write(root / "val" / "val_annotations.txt", rows.encode())


def upload_folder(example):
    """A folder that is no class, though it could pass for one."""
    return "monday" if example.name[-1] < "8" else "tuesday"


def uploaded(example):
    return f"{upload_folder(example)}/{example.file}"


def write_workbook(path, *sheets):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Collected in the spring"])
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(list(row))
    path.parent.mkdir(parents=True, exist_ok=True)
    workbook.save(path)
    return path


def coco_of(data, **more):
    ids = {label: 10 + number for number, label in enumerate(COLOURS)}
    return {
        "images": [
            {"id": i, "file_name": uploaded(e), "width": 24, "height": 20} for i, e in enumerate(data)
        ],
        "categories": [{"id": number, "name": label} for label, number in ids.items()],
        "annotations": [
            {"id": i, "image_id": i, "category_id": ids[e.label], **more} for i, e in enumerate(data)
        ],
    }


def cvat_of(data, shape="tag"):
    root = ElementTree.Element("annotations")
    for number, example in enumerate(data):
        image = ElementTree.SubElement(root, "image", id=str(number), name=uploaded(example))
        ElementTree.SubElement(image, shape, label=example.label)
    return root


def workbook(root, data, random):
    names = random.choice(SPLIT_NAMES[:2])
    write_images(data, lambda e: root / upload_folder(e))
    rows = [[e.file, None, e.label, names[e.split]] for e in data]
    write_workbook(root / "labels.xlsx", [["Photo", "Remark", "Class", "Set"], *rows])
    write(root / "~$labels.xlsx", b"\x05owner")


def coco(root, data, random):
    write_images(data, lambda e: root / "images" / upload_folder(e))
    for name, part in by_split(data, ["train", "val", "test"]):
        document = coco_of(part, **random.choice([{}, {"bbox": [], "segmentation": []}]))
        write(root / f"annotations/labels_{name}2017.json", json.dumps(document).encode())


def cvat(root, data, random):
    write_images(data, lambda e: root / "images" / upload_folder(e))
    for name, part in by_split(data, ["train", "val", "test"]):
        write(root / f"{name}.xml", ElementTree.tostring(cvat_of(part), random.choice(["utf-8", "utf-16"])))


def fiftyone(root, data, random):
    classes = random.sample(list(COLOURS), len(COLOURS))
    spell = random.choice(
        [classes.index, str, lambda label: {"label": classes.index(label), "confidence": 1}]
    )
    for name, part in by_split(data, ["train", "validation", "test"]):
        write_images(part, lambda e, name=name: root / name / "data")
        labels = {"classes": classes, "labels": {e.name: spell(e.label) for e in part}}
        write(root / name / "labels.json", json.dumps(labels).encode())


def vertex_csv(root, data, random):
    write_images(data, lambda e: root / "images")
    uses = [["TRAIN", "UNASSIGNED", "training"], ["VALIDATION"], ["TEST"]]
    rows = [[random.choice(uses[e.split]), f"gs://bucket/leaves/{e.file}", e.label] for e in data]
    write_table(root / "all_data.csv", rows, random)


def vertex_lines(root, data, random):
    write_images(data, lambda e: root / "images")
    lines = [
        {
            "imageGcsUri": f"gs://bucket/{e.file}",
            "classificationAnnotation": {"displayName": e.label},
            "dataItemResourceLabels": {
                "aiplatform.googleapis.com/ml_use": ["training", "validation", "test"][e.split]
            },
        }
        for e in data
    ]
    write(root / "data-00001-of-00001.jsonl", "".join(json.dumps(line) + "\n" for line in lines).encode())


def food_101(root, data, random):
    write_images(data, lambda e: root / "images" / e.label)
    write(root / "meta/labels.txt", "\n".join(label.title() for label in COLOURS).encode())
    for name, part in by_split(data, ["train", "val", "test"]):
        write(root / f"meta/{name}.txt", "".join(f"{e.label}/{e.name}\n" for e in part).encode())
        by_class = {label: [f"{label}/{e.name}" for e in part if e.label == label] for label in COLOURS}
        write(root / f"meta/{name}.json", json.dumps(by_class).encode())


def lists_of_the_other_splits(root, data, random):
    write_images(data, lambda e: root / e.label)
    for name, part in by_split(data, ["train", "validation", "testing"])[1:]:
        write(root / f"{name}_list.txt", "".join(f"{e.label}/{e.file}\n" for e in part).encode())


def signs(root, data, random):
    write_images(data, lambda e: root / "images")
    for name, part in by_split(data, ["train", "valid", "test"]):
        columns = {label: [1 if e.label == label else -1 for e in part] for label in COLOURS}
        write_columns(root / f"{name}.csv", {"image_id": [e.file for e in part], **columns}, random)


LAYOUTS = [
    class_folders,
    doubled_folders,
    splits_within_classes,
    classes_in_file_names,
    hugging_face,
    roboflow,
    kaggle,
    split_column,
    one_hot,
    caffe,
    padded_columns,
    label_studio,
    tiny_imagenet,
    workbook,
    coco,
    cvat,
    fiftyone,
    vertex_csv,
    vertex_lines,
    food_101,
    lists_of_the_other_splits,
    signs,
]
