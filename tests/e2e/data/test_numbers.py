"""Labels that are numbers, as people save them."""

import shutil

import pytest
from support.data import result
from support.measuring import save_rows, swatches, tiny_network

COUNT = 40


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return ["--pretrained", tiny_network(tmp_path_factory.mktemp("network")), "--fine_tune"]


@pytest.fixture
def rows(tmp_path):
    return swatches(tmp_path / "data", COUNT, validation=10)


@pytest.fixture
def train(resnet, network, tmp_path):
    def run(*flags, data=tmp_path / "data", status=0):
        own = ["--task=regression", *network, "--model_dir", tmp_path / "run", "--clean", "--json"]
        return resnet("train", data, *own, *flags, status=status)

    return run


def only(rows, *columns):
    return [{name: row[name] for name in ("file", *columns)} for row in rows]


@pytest.mark.parametrize(
    "delimiter, spell",
    [
        (";", lambda number: str(number).replace(".", ",")),
        (",", lambda number: f'"{number}"'.replace(".", ",")),
        (",", lambda number: f'"{number:,}"'),
        ("\t", lambda number: f"{number:,}".translate(str.maketrans(",.", ".,"))),
        (",", lambda number: f"{number:E}"),
    ],
)
def test_any_spelling_gives_the_model_of_the_plain_one(train, weights, rows, tmp_path, delimiter, spell):
    save_rows(tmp_path / "data/labels.csv", only(rows, "weight"))
    train()
    plain = weights(tmp_path / "run")
    spelt = [row | {"weight": spell(row["weight"])} for row in only(rows, "weight")]
    save_rows(tmp_path / "data/labels.csv", spelt, delimiter)
    train()
    assert weights(tmp_path / "run") == plain


def test_an_empty_cell_is_counted_and_left_out(train, rows, tmp_path):
    rows[0]["weight"] = rows[1]["weight"] = rows[20]["weight"] = ""
    rows[1]["grade"] = rows[2]["grade"] = "NA"
    save_rows(tmp_path / "data/labels.csv", rows)
    done = train("--label_column=weight")
    assert "3 rows have no label, such as line 2" in done.stderr and result(done)["examples"] == 8
    done = train("--label_column=weight,grade")
    assert "1 rows have no label" in done.stderr and "3 cells are empty" in done.stderr
    scores = result(done)
    assert [scores["examples"], *(column["examples"] for column in scores["per_column"])] == [9, 8, 8]
    assert scores["per_column"][0]["mean_absolute_error"] < 400, "an empty cell must not be learnt as 0"


@pytest.mark.parametrize("cell", ["6100 g", "heavy", "61%", '"6,100"'])
def test_a_unit_a_word_or_a_doubt_stops_with_its_row(train, rows, tmp_path, cell):
    rows[30]["weight"] = cell
    save_rows(tmp_path / "data/labels.csv", rows)
    message = train("--label_column=weight", status=1).stderr
    assert f"labels.csv: line 32: in 'weight', '{cell.strip(chr(34))}'" in message
    assert not (tmp_path / "run").exists()


def test_a_decimal_comma_without_quotes_is_not_taken_for_two_cells(train, rows, tmp_path):
    spelt = [row | {"weight": str(row["weight"]).replace(".", ",")} for row in only(rows, "weight")]
    save_rows(tmp_path / "data/labels.csv", spelt)
    for flags in ([], ["--label_column=weight"]):
        assert "quote" in train(*flags, status=1).stderr


def test_among_columns_of_numbers_it_does_not_guess(train, rows, tmp_path):
    save_rows(
        tmp_path / "data/labels.csv", [row | {"height": row["weight"] / 7} for row in only(rows, "weight")]
    )
    assert "--label_column" in train(status=1).stderr


@pytest.mark.parametrize(
    "weight, cause", [(lambda n: 5, "nothing to learn"), (lambda n: 2e9 + 128 * n, "subtract")]
)
def test_numbers_that_cannot_be_learnt(train, rows, tmp_path, weight, cause):
    save_rows(tmp_path / "data/labels.csv", [row | {"weight": weight(n)} for n, row in enumerate(rows)])
    assert cause in train("--label_column=weight", status=1).stderr


def test_folders_and_file_names_give_numbers_too(train, weights, rows, tmp_path):
    for row in rows:
        for place in (f"folders/{row['grade']}/{row['file']}", f"names/{row['grade']},0_{row['file']}"):
            (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(tmp_path / "data" / row["file"], tmp_path / place)
    train("--label_column=grade", "--split_column=none")
    listed = weights(tmp_path / "run")
    for layout, flags in [("folders", []), ("names", ["--label_pattern=(.+)_"])]:
        train(*flags, data=tmp_path / layout)
        assert weights(tmp_path / "run") == listed
    (tmp_path / "folders/2").rename(tmp_path / "folders/mild")
    assert "its label 'mild' is not clearly a number" in train(data=tmp_path / "folders", status=1).stderr


def test_eval_finds_the_models_columns_and_takes_no_others(resnet, train, rows, tmp_path):
    scores = result(train("--label_column=weight,grade"))
    score = ["eval", "--json", "--model_dir", tmp_path / "run", "--validation_csv", tmp_path / "data/new.csv"]
    save_rows(tmp_path / "data/new.csv", only(rows[:10], "grade", "weight"))
    assert result(resnet(*score))["r2"] == pytest.approx(scores["r2"])
    train("--label_column=weight", "--ignore=new.csv")
    save_rows(tmp_path / "data/new.csv", only(rows[:10], "grade"))
    assert "the model predicts 'weight'" in resnet(*score, status=1).stderr


def test_a_patient_stays_together_though_each_has_one_number(train, rows, tmp_path):
    visits = [{"file": row["file"], "age": n // 2 + 0.5, "patient_id": n // 2} for n, row in enumerate(rows)]
    save_rows(tmp_path / "data/labels.csv", visits)
    assert "each of the 20 groups in 'patient_id'" in train("--label_column=age").stderr


def test_with_no_task_many_fractions_stop_and_few_are_classes(resnet, rows, tmp_path):
    check = ["check", tmp_path / "data", "--json"]
    for count in (10, 11):
        thirds = [{"file": row["file"], "label": n % count + 1 / 3} for n, row in enumerate(rows)]
        save_rows(tmp_path / "data/labels.csv", thirds)
        done = resnet(*check, "--validation_fraction=0", status=0 if count == 10 else 1)
        assert "--task regression" in done.stderr
    as_classes = resnet(*check, "--validation_fraction=0", "--task=multiclass")
    assert len(result(as_classes)["classes"]) == 11 and "regression" not in as_classes.stderr
