"""Lists with any columns, and labels as spreadsheets spell them."""

import csv
import io

import pytest
from support.data import COLOURS, class_folders, encoded, photo, result, write

RED = COLOURS["red"]


@pytest.fixture
def check(resnet, tmp_path):
    """check("text of a list", ...) with 0.jpg to 11.jpg in images/ beside it, and no hold-out."""
    for number in range(12):
        write(tmp_path / "images" / f"{number}.jpg", encoded(photo(RED, number)))

    def run(text, *flags, status=0, encoding="utf-8"):
        path = write(tmp_path / "list.csv", text.encode(encoding))
        return resnet(
            "check", "--json", "--train_csv", path, "--validation_fraction", 0, *flags, status=status
        )

    return run


def rows(header, *columns):
    """The first column is the image, and the others repeat their values."""
    lines = [",".join([f"{i}.jpg", *(column[i % len(column)] for column in columns)]) for i in range(12)]
    return "\n".join([header, *lines] if header else lines)


def per_class(done):
    return {row["class"]: row["train"] for row in result(done)["counts"]}


def test_spellings_of_a_number_are_one_class(check):
    assert per_class(check(rows("file,label", ["1", "1.0", "01", "2", "2.00", " 02"]))) == {"1": 6, "2": 6}


def test_rows_without_a_label_are_counted(check):
    done = check(rows("file,label", ["cat", "dog", "", "NaN", "#N/A", "None"]))
    assert per_class(done) == {"None": 2, "cat": 2, "dog": 2}
    assert result(done)["unlabelled"] == 6


@pytest.mark.parametrize("several", ["rust;miner", "rust|miner", "rust miner", "\"['rust', 'miner']\""])
def test_several_labels_in_a_cell_are_no_class(check, several):
    [problem] = result(check(rows("file,label", ["rust", "miner", several]), status=1))["problems"]
    assert problem["kind"] == "several_labels" and "--labels_file" in problem["message"]


def test_a_labels_file_can_make_them_one(check, tmp_path):
    names = write(tmp_path / "names.txt", b"rust\nminer\nrust;miner\n")
    done = check(rows("file,label", ["rust", "miner", "rust;miner"]), "--labels_file", names)
    assert per_class(done) == {"rust": 4, "miner": 4, "rust;miner": 4}


def test_an_image_with_a_row_for_each_of_its_labels_is_refused(check):
    done = check(rows("file,label", ["rust", "miner"]) + "\n0.jpg,miner", status=1)
    assert "is listed as 'rust' and as 'miner'" in result(done)["problems"][0]["message"]


def test_one_hot_rows_with_two_marks_are_refused(check):
    done = check(rows("file,rust,miner", ["1", "0", "1"], ["0", "1", "1"]), status=1)
    assert {problem["kind"] for problem in result(done)["problems"]} == {"several_labels"}


def test_columns_that_could_each_be_the_label_are_asked_about(check):
    text = rows("file,plant,disease", ["ash", "oak"], ["rust", "miner", "none"])
    said = check(text, status=1).stderr
    assert all(part in said for part in ("'plant'", "'disease'", "--label_column"))
    assert per_class(check(text, "--label_column", "plant")) == {"ash": 6, "oak": 6}
    assert "has no column 'leaf'" in check(text, "--label_column", "leaf", status=1).stderr


def test_flags_number_the_columns_of_a_list_without_a_header(check):
    text = rows("", ["ash", "oak"], ["rust", "miner", "none"], ["train"] * 9 + ["val"] * 3)
    found = result(check(text, "--path_column", 1, "--label_column", 3, "--split_column", 4))
    assert (found["classes"], found["train"], found["validation"]) == (["miner", "none", "rust"], 9, 3)


def test_a_split_column_with_other_values_is_asked_about(check):
    text = rows("file,label,split", ["ash", "oak"], ["0", "1", "2"])
    assert "--split_column none" in check(text, status=1).stderr
    assert result(check(text, "--split_column", "none"))["train"] == 12


def test_namesakes_in_two_folders_need_the_image_dir(check, tmp_path):
    for number in range(12):
        write(tmp_path / "masks" / f"{number}.jpg", encoded(photo(RED, 100 + number)))
    text = rows("file,label", ["ash", "oak"])
    assert "--image_dir" in check(text, status=1).stderr
    assert result(check(text, "--image_dir", tmp_path / "images"))["train"] == 12


def test_ids_that_a_spreadsheet_made_numbers_of(check):
    text = "id,label\n" + "".join(f"{i}.0,{'ab'[i % 2]}\n" for i in range(12))
    assert per_class(check(text)) == {"a": 6, "b": 6}


# The encoding, whether it has a byte-order mark, and the dialect.
SAVED_BY = {
    "Excel CSV": ("cp1252", False, {}),
    "Excel CSV with a decimal comma": ("cp1252", False, {"delimiter": ";"}),
    "Excel CSV UTF-8": ("utf-8", True, {}),
    "Excel Unicode Text": ("utf-16-le", True, {"delimiter": "\t"}),
    "LibreOffice": ("utf-8", False, {"lineterminator": "\n"}),
    "LibreOffice UTF-16, text quoted": ("utf-16-le", True, {"quoting": csv.QUOTE_NONNUMERIC}),
    "Notepad UTF-8": ("utf-8", False, {}),
    "Notepad UTF-16 BE": ("utf-16-be", True, {}),
}


@pytest.mark.parametrize("program", SAVED_BY)
def test_lists_as_spreadsheets_and_notepad_save_them(check, program):
    encoding, has_mark, dialect = SAVED_BY[program]
    labels = ["rosé", '12" pizza']
    note = 'a, b; "c"\nand a second line. ' * 100  # long enough that only some rows are sampled
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(
        [["note", "file", "label"], *([note, f"{i}.jpg", labels[i % 2]] for i in range(12))]
    )
    done = check("\ufeff" * has_mark + text.getvalue(), encoding=encoding)
    assert per_class(done) == dict.fromkeys(labels, 6)


@pytest.mark.parametrize("line", [1, 2, 13])
@pytest.mark.parametrize("fault", ['"{}', '{}"', '"Best" {}'])
def test_a_stray_quote_is_refused_by_its_line(check, line, fault):
    lines = rows("file,label", ["ash", "oak"]).split("\n")
    lines[line - 1] = fault.format(lines[line - 1])
    assert f"list.csv: line {line} has a stray or unclosed quote" in check("\n".join(lines), status=1).stderr


@pytest.mark.parametrize(
    ("title", "encoding", "cause"),
    [
        ('"Best photos\n', "utf-8", "line 1 has a stray"),
        ("", "utf-16-le", "UTF-16 without a byte-order mark"),
    ],
)
def test_class_folders_do_not_stand_in_for_a_list_that_cannot_be_read(
    resnet, tmp_path, title, encoding, cause
):
    paths = sorted(class_folders(tmp_path, 2).glob("*/*"))
    write(tmp_path / "notes.txt", b'Taken with a 2" lens')
    resnet("check", "--data_dir", tmp_path, "--validation_fraction", 0)
    text = "file,label\n" + "".join(f"{path.relative_to(tmp_path)},{path.stem}\n" for path in paths)
    write(tmp_path / "metadata.csv", (title + text).encode(encoding))
    said = resnet("check", "--data_dir", tmp_path, "--validation_fraction", 0, status=1).stderr
    assert "metadata.csv: " in said and cause in said
