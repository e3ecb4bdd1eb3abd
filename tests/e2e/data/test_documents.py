"""Workbooks, XML and JSON that are damaged, too large or hostile."""

import socket
import zipfile

import pytest
from support.data import class_folders, result, write
from support.layouts import write_workbook

MEMORY_CAP = ["prlimit", f"--data={1 << 30}"]
LIMIT = 256 << 20


@pytest.fixture
def refusal(resnet, tmp_path):
    class_folders(tmp_path, 4)
    return lambda: resnet("check", "--data_dir", tmp_path, prefix=MEMORY_CAP, status=1).stderr


def write_sheet(path, *pieces):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("xl/worksheets/sheet1.xml", "w") as sheet:
            for piece in pieces:
                sheet.write(piece)


@pytest.mark.parametrize(("name", "opening"), [("labels.json", b"["), ("labels.xml", b"<a>")])
def test_deep_or_large_files(refusal, tmp_path, name, opening):
    path = write(tmp_path / name, opening * 20_000_000)
    assert "nests more than 64 levels" in refusal()
    with open(path, "ab") as file:
        file.truncate(LIMIT + 1)
    assert "the limit of 256" in refusal()


def test_workbooks_that_unpack_to_too_much(refusal, tmp_path):
    write_sheet(tmp_path / "labels.xlsx", *[b" " * (1 << 20)] * 300)
    assert "unpacks to more than the limit" in refusal()
    write_sheet(tmp_path / "labels.xlsx", b"<x>", b'<row><c r="XFD1"><v>1</v></c></row>' * 100_000, b"</x>")
    assert "unpacks to more than the limit" in refusal()


def test_entities_are_neither_expanded_nor_fetched(resnet, refusal, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/x"
        images = "".join(f'<image name="red/{i}.jpg"><tag label="a&amp;b"/></image>' for i in range(4))
        for declaration in (
            '<!ENTITY x "ash">',
            f'<!ENTITY x SYSTEM "{url}">',
            f'<!ENTITY % x SYSTEM "{url}"> %x;',
        ):
            write(
                tmp_path / "labels.xml",
                f"<!DOCTYPE a [{declaration}]><annotations>&x;</annotations>".encode(),
            )
            assert "declares an entity" in refusal()
        path = write(
            tmp_path / "labels.xml",
            f'<!DOCTYPE a SYSTEM "{url}"><annotations>{images}</annotations>'.encode(),
        )
        assert "only the class 'a&b'" in resnet("check", "--train_csv", path, status=1).stderr
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_workbook_as_people_fill_it(resnet, refusal, tmp_path):
    paths = [str(path.relative_to(tmp_path)) for path in sorted(tmp_path.glob("*/*"))]
    rows = [
        ["Survey"],
        [],
        ["file", "label"],
        *([path, [" rosé", 7, True][i % 3]] for i, path in enumerate(paths)),
    ]
    path = write_workbook(tmp_path / "labels.xlsx", rows)
    found = result(resnet("check", "--json", "--data_dir", tmp_path, "--validation_fraction", 0))
    assert (found["classes"], found["train"]) == (["1", "7", "rosé"], 12)
    write_workbook(path, rows[:9], rows[2:3] + rows[9:])
    assert "several of its sheets" in resnet("check", "--train_csv", path, status=1).stderr
    assert "labels.xlsx" in refusal()
    write(path, path.read_bytes()[:900])
    assert "labels.xlsx" in refusal()
