"""`resnet predict`: its three layouts, embeddings, and files that cannot be used."""

import csv
import io
import json
import os

import numpy as np
import pytest
from support.torch_weights import (
    forward,
    made_up_weights,
    probabilities_by_class,
    save_model,
    save_photo,
    timm_config,
)

WEIGHTS = made_up_weights()
NAMES = ["=1+1", 'say "hi", twice', "\x1b[2Jred", " @SUM(A1)", "-2", "żółw", "line\nbreak"]


@pytest.fixture(scope="module")
def predict(resnet, tmp_path_factory):
    model = save_model(tmp_path_factory.mktemp("model"), WEIGHTS, timm_config(label_names=NAMES))
    return lambda *arguments, **options: resnet("predict", "--model_dir", model, *arguments, **options)


def test_the_tables_columns_line_up_under_paths_of_any_length(predict, tmp_path):
    for names in (["a"], ["a.png", "żółw\t.png", "long " * 30 + ".png"]):
        for name in names:
            save_photo(tmp_path / name)
        header, *rows = predict(*names, "--top_k=2", cwd=tmp_path).stdout.splitlines()
        assert len(rows) == 2 * len(names)
        assert {row.index("%") for row in rows} == {header.index("Y  LABEL")}


@pytest.mark.parametrize("batch_size", [1, 3, 16])
def test_answers_and_embeddings_keep_their_order_at_any_batch_size(predict, tmp_path, batch_size):
    expected = [forward(WEIGHTS, save_photo(tmp_path / f"my photos/{i // 2}/{i}.png", i)) for i in range(5)]
    (tmp_path / "my photos/notes.txt").write_text("no image")
    array = tmp_path / "new/e.npy"
    done = predict(
        f"{tmp_path}/my photos/", "--json", "--top_k=99", "--embeddings", array, "--batch_size", batch_size
    )
    np.testing.assert_allclose(probabilities_by_class(done.stdout), [p for _, p in expected], rtol=1e-4)
    np.testing.assert_allclose(np.load(array), [f for f, _ in expected], atol=1e-4)


def test_json_has_five_classes_best_first(predict, tmp_path):
    best = np.argsort(-forward(WEIGHTS, save_photo(tmp_path / "a.png"))[1])[:5].tolist()
    row = json.loads(predict("a.png", "--json", cwd=tmp_path).stdout)
    assert list(row) == ["file", "classes", "labels", "probabilities"]
    assert (row["file"], row["classes"], row["labels"]) == ("a.png", best, [NAMES[i] for i in best])


def test_a_bad_file_gets_an_error_row_and_the_rest_go_on(predict, tmp_path):
    save_photo(tmp_path / "good.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "good.png").read_bytes()[:900])
    (tmp_path / "empty.jpg").touch()
    files = ["cut.png", "good.png", "missing.jpg", "empty.jpg", "good.png"]
    done = predict(*files, "--json", "--embeddings", "e.npy", cwd=tmp_path, status=1)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    failed = [True, False, True, True, False]
    assert [row["file"] for row in rows] == files
    assert [list(row) == ["file", "error"] for row in rows] == failed
    assert np.isnan(np.load(tmp_path / "e.npy")).all(axis=1).tolist() == failed
    assert "3 of 5 files" in done.stderr


def test_names_stay_text_in_a_spreadsheet(predict, tmp_path):
    save_photo(tmp_path / '=cmd,"x".png')
    done = predict('=cmd,"x".png', "+missing", "--csv", "--top_k=7", cwd=tmp_path, status=1)
    header, good, bad = csv.reader(io.StringIO(done.stdout))
    assert header[:4] + header[-1:] == ["file", "class_1", "label_1", "probability_1", "error"]
    assert len(header) == len(good) == len(bad) and bad[-1] and not good[-1]
    assert good[0] == '\'=cmd,"x".png' and 'say "hi", twice' in good
    assert not any(cell.strip().startswith(("=", "+", "-", "@")) for cell in good + bad)


def test_names_stay_text_on_a_terminal_and_in_json(predict, tmp_path):
    save_photo(tmp_path / os.fsdecode(b"caf\xe9\x1b]0;x.png"))
    table = predict(tmp_path, "--top_k=7").stdout
    assert "\x1b" not in table and "żółw" in table and len(table.splitlines()) == 1 + 7
    assert "caf" in json.loads(predict(tmp_path, "--json").stdout)["file"]


def test_a_labels_file_names_the_classes(predict, tmp_path):
    save_photo(tmp_path / "a.png")
    (tmp_path / "labels.txt").write_text("\r\n".join("abcdefg"), encoding="utf-16")
    row = json.loads(predict("a.png", "--json", "--labels_file=labels.txt", cwd=tmp_path).stdout)
    assert row["labels"] == ["abcdefg"[i] for i in row["classes"]]
    (tmp_path / "labels.txt").write_text("a\nb\n")
    assert "has 2 names" in predict("a.png", "--labels_file=labels.txt", cwd=tmp_path, status=1).stderr


def test_wrong_usage_harms_no_photo(predict, tmp_path):
    assert "holds no image files" in predict(tmp_path, status=1).stderr
    save_photo(tmp_path / "a.png")
    before = (tmp_path / "a.png").read_bytes()
    for arguments in (
        [],
        [""],
        ["a.png", "--json", "--csv"],
        ["a.png", "--top_k=0"],
        ["--embeddings", "a.png", "a.png"],
    ):
        predict(*arguments, cwd=tmp_path, status=2)
    assert (tmp_path / "a.png").read_bytes() == before


def test_the_models_own_names_in_another_order_are_refused(resnet, exported, tmp_path):
    flags = ["predict", "--model_dir", exported / "run", exported / "data/val/blue/100.jpg"]
    flags += ["--labels_file", labels := tmp_path / "labels.txt"]
    labels.write_text('<b>"rosé"\nGreen\nblue\n')
    assert "class 'blue' the name 'Green'" in resnet(*flags, status=1).stderr
    labels.write_text("rose\ngreen\nbleu\n")
    assert "class 'blue' the name 'green'" in resnet(*flags, status=1).stderr
    labels.write_text("rose\ngreen\ngreen\n")
    assert "order" not in resnet(*flags).stderr
    labels.write_text("rose\nBlue\nvert\n")
    assert "order" not in resnet(*flags).stderr


def test_a_pipe_in_a_folder_is_passed_over(predict, tmp_path):
    save_photo(tmp_path / "a.png")
    os.mkfifo(tmp_path / "b.jpg")
    done = predict(tmp_path, "--json", prefix=["timeout", "60"])
    assert len(done.stdout.splitlines()) == 1 and "passed over 1 files" in done.stderr
