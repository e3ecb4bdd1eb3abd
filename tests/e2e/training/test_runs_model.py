"""Which checkpoint is a run's model, and that none that ever was is lost."""

import shutil
import stat

import pytest
from support.data import COLOURS, TINY, class_folders, encoded, photo, result, split_folders, write
from support.storage import wait_for
from support.torch_weights import made_up_weights, save_model, timm_config


def checkpoints(run):
    return {path.name: path.read_bytes() for path in run.glob("model-*")}


@pytest.fixture(scope="module")
def originals(resnet, tmp_path_factory):
    """data/ with a few wrong validation labels, so that there is a temperature to fit; and two runs on it."""
    root = tmp_path_factory.mktemp("runs")
    split_folders(root / "data")
    class_folders(root / "data/val", 5, first=200)
    write(root / "data/val/red/wrong.jpg", encoded(photo(COLOURS["blue"], 300)))
    save_model(root / "published", made_up_weights(), timm_config())
    ruinous = ["--pretrained", root / "published", "--learning_rate", 3, "--train_steps", 6]
    done = resnet("train", "--json", "--data_dir", root / "data", "--model_dir", root / "fell_back", *ruinous)
    assert result(done)["step"] == 0
    resnet("train", "--data_dir", root / "data", "--model_dir", root / "plain", *TINY, "--train_epochs", 10)
    return root


@pytest.fixture
def root(originals, tmp_path):
    return shutil.copytree(originals, tmp_path / "root")


@pytest.fixture
def on(resnet, root):
    """on("train", "plain", ...) runs a command on a copy of that run and of its data."""

    def run(command, model, *flags, **options):
        data = ["--data_dir", root / "data"] if command in ("train", "eval", "calibrate") else []
        return resnet(command, "--json", "--model_dir", root / model, *data, *flags, **options)

    return run


def test_a_new_validation_image_leaves_the_model_that_the_run_fell_back_to(on, root):
    before = checkpoints(root / "fell_back")
    write(root / "data/val/red/new.jpg", encoded(photo(COLOURS["red"], 301)))
    again = result(on("train", "fell_back", "--allow_changes"))
    assert (again["step"], again["examples"]) == (0, 26)
    assert checkpoints(root / "fell_back") == before and result(on("info", "fell_back"))["step"] == 0


@pytest.mark.parametrize("change", [["--best_metric", "f1"], ["--learning_rate", 0.1]])
def test_a_change_with_no_step_left_to_use_it_is_refused(on, root, change):
    before = checkpoints(root / "fell_back")
    said = on("train", "fell_back", *change, "--allow_changes", status=1).stderr
    assert change[0] in said and "the run has ended" in said and "--train_steps" in said
    assert checkpoints(root / "fell_back") == before


@pytest.mark.parametrize("run", ["fell_back", "plain"])
def test_photos_added_to_a_finished_run_need_more_steps(on, root, run):
    class_folders(root / "data/train", 1, first=50)
    before = checkpoints(root / run)
    done = on("train", run, "--allow_changes", status=1)
    assert "it had 24 images" in done.stderr and "the run has ended" in done.stderr and not done.stdout
    assert checkpoints(root / run) == before
    longer = on("train", run, "--allow_changes", "--train_steps", 40, "--learning_rate", 1e-3)
    assert "27 training" in longer.stderr


@pytest.mark.parametrize("has_record", [True, False])
def test_a_longer_run_keeps_the_result_and_not_the_rejected_step(on, root, has_record):
    run = root / "fell_back"
    if not has_record:
        (run / "resnet-run.json").unlink()
    good = checkpoints(run)["model-0.safetensors"]
    said = on(
        "train", "fell_back", "--train_steps", 9, "--nofallback", "--best_metric=loss", "--allow_changes"
    ).stderr
    assert "model-0.safetensors is kept for good" in said
    assert checkpoints(run)["model-0.safetensors"] == good and "model-6.safetensors" not in checkpoints(run)


def test_training_leaves_a_calibrated_checkpoint_as_it_is(on, root):
    on("calibrate", "plain", "--unknown", 0.1)
    before = checkpoints(root / "plain")
    write(root / "data/val/red/new.jpg", encoded(photo(COLOURS["red"], 301)))
    again, scored = result(on("train", "plain", "--allow_changes")), result(on("eval", "plain"))
    assert checkpoints(root / "plain") == before
    assert (again["loss"], again["unknown"]) == (pytest.approx(scored["loss"]), scored["unknown"])

    longer = on("train", "plain", "--allow_changes", "--train_steps", 36, "--ema_decay", 0.5)
    assert "later steps will have none" in longer.stderr
    assert checkpoints(root / "plain")["model-30.safetensors"] == before["model-30.safetensors"]


def test_the_step_that_was_calibrated_is_the_model(on, root, weights):
    on("train", "plain", "--train_steps", 33)
    on("calibrate", "plain", "--checkpoint", 30, "--unknown", 0.1)
    on("export", "plain", "--export_dir", root / "export", "--format=safetensors")
    assert weights(root / "export") == weights(root / "plain") == weights(root / "plain", "--checkpoint=30")
    assert "unknown" in result(on("predict", "export", root / "data/val/red/100.jpg"))
    assert result(on("train", "plain"))["step"] == result(on("eval", "plain"))["step"] == 30


def test_calibrating_keeps_a_link_and_the_permissions(on, root):
    file = root / "plain/model-30.safetensors"
    file.chmod(0o600)
    (root / "link").symlink_to(file)
    on("calibrate", "link", "--unknown", 0.1)
    assert (root / "link").is_symlink() and stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "unknown" in result(on("eval", "plain"))


@pytest.mark.parametrize("path", ["plain/model-30.safetensors", "link"])
def test_calibrating_a_file_waits_for_the_trainer_of_its_folder(on, start, root, path):
    (root / "link").symlink_to(root / "plain/model-30.safetensors")
    start(
        "train",
        "--model_dir",
        root / "plain",
        "--data_dir",
        root / "data",
        "--train_steps",
        10**6,
        "--mode=train",
    )
    wait_for(lambda: len(list(root.glob("plain/events*"))) > 1)
    assert "another trainer is using it" in on("calibrate", path, status=1).stderr


def test_a_step_whose_answers_are_not_finite_is_not_saved(on, root, weights):
    good, before = weights(root / "plain"), checkpoints(root / "plain")
    explosive = ["--learning_rate", 1e12, "--optimizer=momentum", "--allow_changes", "--train_steps", 60]
    assert (
        "answers are not finite" in on("train", "plain", *explosive, "--max_train_steps", 31, status=1).stderr
    )
    assert checkpoints(root / "plain") == before and weights(root / "plain") == good


def test_a_damaged_model_is_not_replaced_by_another_step(on, root):
    (root / "fell_back/model-0.safetensors").write_bytes(b"cut")
    assert "--checkpoint one of: 0, 6" in on("eval", "fell_back", status=1).stderr


def test_other_pretrained_weights_are_refused_by_their_content(on, root):
    moved = (root / "published").rename(root / "moved")
    assert result(on("train", "fell_back", "--pretrained", moved))["step"] == 0
    before = checkpoints(root / "fell_back")
    other = save_model(moved, made_up_weights(classes=5), timm_config(num_classes=5))
    for run, weights in [("fell_back", other), ("fell_back", "timm/other"), ("plain", other)]:
        done = on("train", run, "--pretrained", weights, "--allow_changes", status=1)
        assert "--clean" in done.stderr and "a new --model_dir" in done.stderr
    assert checkpoints(root / "fell_back") == before


def test_clean_forgets_the_results(on, root):
    on("train", "fell_back", "--clean", *TINY, "--train_steps", 6, "--mode=train", "--keep_checkpoint_max", 1)
    assert list(checkpoints(root / "fell_back")) == ["model-6.safetensors"]
    assert result(on("info", "fell_back"))["step"] == 6


def test_a_score_that_the_images_cannot_give_is_refused_before_training(resnet, tmp_path):
    data = split_folders(tmp_path / "data")
    for name in ("blue", "green"):
        shutil.rmtree(data / "val" / name)
    flags = ["--data_dir", data, "--model_dir", tmp_path / "run", *TINY, "--best_metric", "roc_auc"]
    assert "give no ROC AUC" in resnet("train", *flags, status=1).stderr
    assert not (tmp_path / "run").exists()


def test_a_score_past_its_limit_is_refused_before_training(resnet, tmp_path):
    classes = 8200  # as many images of as many classes have more than 2^26 probabilities
    for number in range(2 * classes):
        write(tmp_path / f"images/{number}.pgm", b"P5 4 4 255 %016d" % number)
    for split, first in (("train", 0), ("validation", classes)):
        rows = "".join(f"images/{first + label}.pgm,c{label}\n" for label in range(classes))
        write(tmp_path / f"{split}.csv", f"file,label\n{rows}".encode())
    flags = ["--data_dir", tmp_path, "--model_dir", tmp_path / "run", *TINY, "--best_metric", "roc_auc"]
    assert "give no ROC AUC" in resnet("train", *flags, status=1).stderr
    assert not (tmp_path / "run").exists()
