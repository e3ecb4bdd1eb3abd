"""One very small network of each family, through every command."""

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.data import COLOURS, class_folders, result, split_folders
from support.serving import b64
from support.torch_weights import probabilities_by_class

# Each with the second of the parts that --freeze offers.
NETWORKS = {
    "test_vit": "block1",
    "test_convnext2": "stage1",
    "test_efficientnet": "stage1",
    "mobilenetv3_small_050": "stage1",
    "regnety_002": "stage1",
    "resnet10t": "stage1",
    "speedrun": "stage1",
}
STEPS = 4
SMALL = ["--image_size", 32, "--batch_size", 8, "--threads", 1, "--json"]
# This recipe starts each residual block as the identity. Else a deep network magnifies every rounding.
CALM = ["--recipe", "tpu", "--learning_rate", 0.01, "--batch_norm_decay", 0.1]
SHORT = [*SMALL, *CALM, "--micro_batch_size", 4, "--train_steps", STEPS]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return split_folders(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module", params=NETWORKS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def train(name, data):
    """train(folder, ...) is the arguments of a short run from random weights."""
    common = ["train", "--model", name, "--data_dir", data, *SHORT]
    return lambda folder, *flags: [*common, "--model_dir", folder, *flags]


@pytest.fixture(scope="module")
def run(resnet, train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    resnet(*train(folder))
    return folder


def variables(folder):
    last = load_file(max(folder.glob("model-*"), key=lambda path: int(path.stem[6:])))
    return {
        name: value
        for name, value in last.items()
        if name.startswith(("stem", "stage", "block", "head", "classifier"))
    }


def changed_parts(before, after):
    return {name.split("/")[0] for name in before if not np.array_equal(before[name], after[name])}


def distance(first, second):
    """Between the variables of two runs, relative to their size."""
    a, b = (
        np.concatenate([value.ravel() for _, value in sorted(variables(each).items())])
        for each in (first, second)
    )
    return np.linalg.norm(a - b) / np.linalg.norm(a)


def test_a_run_resumes_exactly(resnet, train, run, weights, tmp_path):
    resnet(*train(tmp_path, "--max_train_steps", 1))
    assert "Resuming from step 1" in resnet(*train(tmp_path)).stderr
    assert weights(tmp_path) == weights(run)


def test_two_ranks_equal_two_micro_batches(mpirun, train, run, tmp_path):
    mpirun(2, *train(tmp_path / "ranks")).finish()
    assert distance(run, tmp_path / "ranks") < 1e-4


def test_xla_trains_as_the_cpu_does(resnet, xla, train, run, tmp_path):
    resnet(*train(tmp_path, "--device", xla))
    assert distance(run, tmp_path) < 1e-4


@pytest.mark.parametrize("dtype", ["bf16", "fp16"])
def test_mixed_precision_gives_a_gradient_near_float32s(resnet, name, data, dtype, tmp_path):
    def summed_gradient(dtype):
        """Batch norm over few values would magnify each rounding, so the images are larger here."""
        flags = ["--image_size", 96, "--batch_size", 16, "--train_steps", 3, *CALM]
        flags += ["--dtype", dtype, "--loss_scale", 16, "--weight_decay", 0, "--mode", "train"]
        resnet("train", "--model", name, "--data_dir", data, "--model_dir", tmp_path / dtype, *flags)
        tensors = sorted(load_file(tmp_path / dtype / "model-3.safetensors").items())
        gradient = np.concatenate([value.ravel() for key, value in tensors if "/velocity/" in key])
        return gradient / np.linalg.norm(gradient)

    exact, mixed = summed_gradient("fp32"), summed_gradient(dtype)
    assert exact @ mixed > 0.99 and not np.array_equal(exact, mixed)


def test_fine_tuning_on_other_classes_trains_only_a_new_classifier(resnet, run, tmp_path):
    two = {name: COLOURS[name] for name in ("blue", "red")}
    class_folders(tmp_path / "data/train", 60, colours=two)
    class_folders(tmp_path / "data/val", 3, first=100, colours=two)
    folders = ["--data_dir", tmp_path / "data", "--model_dir", tmp_path / "run"]
    assert result(resnet("train", *folders, "--pretrained", run, "--fine_tune", "--json"))["top1"] == 1
    assert changed_parts(variables(run), variables(tmp_path / "run")) == {"classifier"}


def test_frozen_parts_hold_still_while_the_rest_trains_at_another_size(resnet, name, data, run, tmp_path):
    flags = ["--freeze", f"stem,{NETWORKS[name]}", "--image_size", 48, "--train_steps", 2, "--threads", 1]
    resnet("train", "--data_dir", data, "--model_dir", tmp_path, "--pretrained", run, *flags)
    parts = {variable.split("/")[0] for variable in variables(run)}
    assert changed_parts(variables(run), variables(tmp_path)) == parts - {"stem", NETWORKS[name]}


def test_embeddings_are_what_the_classifier_reads_and_the_server_agrees(resnet, serve, data, run, tmp_path):
    photo = data / "val/red/100.jpg"
    row = result(resnet("predict", "--json", "--model_dir", run, "--embeddings", tmp_path / "e.npy", photo))
    trained = variables(run)
    scores = np.exp(
        np.load(tmp_path / "e.npy")[0] @ trained["classifier/kernel"] + trained.get("classifier/bias", 0)
    )
    expected = scores / scores.sum()
    assert row["probabilities"] == pytest.approx(expected[row["classes"]], abs=1e-4)

    resnet("export", "--model_dir", run, "--export_dir", tmp_path / "export")
    status, reply = serve(base=tmp_path / "export").predict({"instances": [b64(photo.read_bytes())]})
    assert status == 200
    assert reply["predictions"][0]["probabilities"] == pytest.approx(expected, abs=1e-4)


def test_its_int8_export_gives_nearly_the_same_probabilities(resnet, run, tmp_path):
    photos = class_folders(tmp_path / "photos", 20, first=200)
    flags = ["--model_dir", run, "--data_dir", photos, "--export_dir", tmp_path / "export"]
    assert result(resnet("export", "--json", "--int8", *flags))["int8_layers"] > 3
    exact, rounded = (
        probabilities_by_class(resnet("predict", "--json", "--model_dir", model, photos).stdout)
        for model in (run, tmp_path / "export")
    )
    assert 0 < np.abs(exact - rounded).max() < 0.03


@pytest.mark.parametrize("flags", [[], ["--inference"]])
def test_bench_times_it(resnet, name, flags):
    assert result(resnet("bench", "--model", name, "--steps", 1, *SMALL, *flags))["images_per_second"] > 0
