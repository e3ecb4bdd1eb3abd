"""Lists with any columns, and labels as spreadsheets spell them."""

import pytest
from support.data import COLOURS, encoded, photo, result, write

RED = COLOURS["red"]


@pytest.fixture
def check(resnet, tmp_path):
    """check("text of a list", ...) with 0.jpg to 11.jpg in images/ beside it, and no hold-out."""
    for number in range(12):
        write(tmp_path / "images" / f"{number}.jpg", encoded(photo(RED, number)))

    def run(text, *flags, status=0):
        path = write(tmp_path / "list.csv", text.encode())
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
