"""--dtype auto. RESNET_CPU_BF16 says whether bf16 counts as the faster type, on any processor."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.data import TINY, TINY_KEYWORDS, class_folders, result
from support.decisions import json_lines, overlapping_folders
from support.serving import b64
from support.torch_weights import made_up_weights, save_model, timm_config

FASTER, SLOWER = {"RESNET_CPU_BF16": "on"}, {"RESNET_CPU_BF16": "off"}
FP32, BF16 = ["--dtype", "fp32"], ["--dtype", "bf16"]
STEPS = 12
WAY_TO_FP32 = "--dtype fp32"


@pytest.fixture(autouse=True)
def bf16_is_faster(monkeypatch):
    monkeypatch.setenv("RESNET_CPU_BF16", "on")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return overlapping_folders(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def photos(data):
    return sorted(data.glob("test/*/0.png"))


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("published") / "model", made_up_weights(), timm_config())


@pytest.fixture(scope="module")
def train(resnet, data):
    def run(model_dir, *flags, **options):
        usual = ["--data_dir", data, "--model_dir", model_dir, "--train_steps", STEPS, *TINY]
        return resnet("train", "--json", *usual, *flags, **options)

    return run


@pytest.fixture(scope="module")
def in_bf16(train, tmp_path_factory):
    """The folder of a run that auto made in bf16, with export/ beside it, and the finished command."""
    root = tmp_path_factory.mktemp("bf16")
    return root / "run", train(root / "run", "--export_dir", root / "export", env=FASTER)


@pytest.fixture
def run(in_bf16):
    return in_bf16[0]


@pytest.fixture
def export(run):
    return run.with_name("export")


@pytest.fixture
def score(resnet):
    def evaluate(model_dir, *flags, **options):
        scores = result(resnet("eval", "--json", "--model_dir", model_dir, *flags, **options))
        return scores["dtype"], scores["loss"]

    return evaluate


@pytest.fixture
def answers(resnet, photos):
    """Each photo's probabilities, in the order of the classes."""

    def predict(*flags, **options):
        rows = json_lines(resnet("predict", "--json", *flags, *photos, **options))
        return [
            [p for _, p in sorted(zip(row["classes"], row["probabilities"], strict=True))] for row in rows
        ]

    return predict


def test_a_new_run_takes_bf16_where_it_is_faster_and_says_so(train, weights, in_bf16, tmp_path):
    run, done = in_bf16
    assert result(done)["dtype"] == "bf16" and done.stderr.count(WAY_TO_FP32) == 1
    train(tmp_path / "asked", *BF16)
    train(tmp_path / "again", "--dtype", "auto")
    assert weights(run) == weights(tmp_path / "asked") == weights(tmp_path / "again")

    for name, flags, env in [("slower", [], SLOWER), ("fp32", FP32, FASTER)]:
        done = train(tmp_path / name, *flags, env=env)
        assert result(done)["dtype"] == "fp32" and "bf16" not in done.stderr.replace(str(tmp_path), "")
    assert weights(tmp_path / "slower") == weights(tmp_path / "fp32") != weights(run)


@pytest.mark.parametrize("recipe", ["tpu", "official", "cifar10", "dawnbench"])
def test_an_original_programs_recipe_keeps_fp32_unless_auto_is_asked_for(train, tmp_path, recipe):
    flags = ["--recipe", recipe, "--max_train_steps", 1, "--mode", "train", "--image_size", 32]
    assert result(train(tmp_path / "default", *flags))["dtype"] == "fp32"
    assert result(train(tmp_path / "auto", *flags, "--dtype", "auto"))["dtype"] == "bf16"


def test_auto_overrides_a_settings_file_and_a_programs_default(resnet, train, tmp_path):
    (tmp_path / "settings.yaml").write_text("dtype: fp16\n")
    flags = ["--config", tmp_path / "settings.yaml", "--max_train_steps", 1, "--dtype", "auto"]
    assert result(train(tmp_path / "run", *flags))["dtype"] == "bf16"

    def of_program(default, *flags):
        flags = ["--model_dir", tmp_path / "custom", "--clean", "--max_train_steps", 1, *flags]
        env = {"CUSTOM_DEFAULTS": f"dtype={default}"}
        return result(resnet("train", "--json", *flags, program="tests/custom_parts", env=env))["dtype"]

    assert of_program("fp32") == "fp32"
    assert of_program("fp32", "--dtype", "auto") == of_program("auto", "--recipe", "cifar10") == "bf16"


@pytest.mark.parametrize("again", [[], ["--dtype", "auto"]])
def test_a_run_resumes_exactly_in_bf16(train, weights, in_bf16, tmp_path, again):
    train(tmp_path, "--max_train_steps", 5)
    done = train(tmp_path, *again)
    assert "Resuming from step 5" in done.stderr and WAY_TO_FP32 in done.stderr
    places = {"export_path": None, "model_dir": None}
    assert result(done) | places == result(in_bf16[1]) | places
    assert weights(tmp_path) == weights(in_bf16[0])


@pytest.mark.parametrize("again", [[], ["--dtype", "auto"]])
def test_a_run_stays_in_bf16_where_that_is_not_faster(train, tmp_path, again):
    train(tmp_path, "--max_train_steps", 5)
    done = train(tmp_path, *again, env=SLOWER)
    assert "Resuming from step 5" in done.stderr and result(done)["dtype"] == "bf16"


def test_bf16_with_products_in_float32_resumes_exactly_too(train, weights, in_bf16, tmp_path):
    train(tmp_path / "unbroken", *BF16, env=SLOWER)
    train(tmp_path / "resumed", *BF16, "--max_train_steps", 5, env=SLOWER)
    train(tmp_path / "resumed", env=SLOWER)
    assert weights(tmp_path / "resumed") == weights(tmp_path / "unbroken") != weights(in_bf16[0])


def test_an_unknown_override_is_refused(resnet):
    done = resnet("bench", *TINY, env={"RESNET_CPU_BF16": "yes"}, status=2)
    assert "RESNET_CPU_BF16 is 'yes'; set it to on or off" in done.stderr


def test_a_resumed_run_changes_its_type_only_if_it_is_allowed_to(train, score, tmp_path):
    train(tmp_path, "--max_train_steps", 2, env=SLOWER)
    assert result(train(tmp_path, "--max_train_steps", 4, "--dtype", "auto"))["dtype"] == "fp32"
    assert "--dtype was fp32 and is now bf16" in train(tmp_path, *BF16, status=1).stderr
    train(tmp_path, *BF16, "--allow_changes", "--max_train_steps", 6)
    assert score(tmp_path)[0] == "bf16"
    train(tmp_path, *FP32, "--allow_changes")
    assert score(tmp_path)[0] == "fp32"


def test_eval_gives_the_score_that_training_printed(resnet, score, data, in_bf16, export):
    run, done = in_bf16
    printed = pytest.approx(result(done)["loss"], rel=1e-6)
    assert score(run) == score(export, "--data_dir", data) == ("bf16", printed)
    exact = score(run, *FP32)
    assert exact[0] == "fp32" and exact[1] != printed
    assert score(run, env=SLOWER) == exact
    assert "Scored in" in (run / "report.html").read_text()
    assert WAY_TO_FP32 in resnet("eval", "--model_dir", run).stderr
    assert "scored in bf16; --dtype bf16" in resnet("eval", "--model_dir", run, env=SLOWER).stderr


def test_auto_never_takes_fp16(train, score, tmp_path):
    trained = result(train(tmp_path, "--dtype", "fp16"))
    assert trained["dtype"] == "fp16"
    assert score(tmp_path) == ("fp32", pytest.approx(trained["loss"], rel=1e-6))
    assert score(tmp_path, "--dtype", "fp16")[0] == "fp16"


@pytest.mark.parametrize("views", [[], ["--tta"]])
def test_predict_follows_the_model_where_its_type_is_faster(answers, run, export, views):
    model = ["--model_dir", run, *views]
    rounded, exact = answers(*model, *BF16), answers(*model, *FP32)
    assert rounded != exact
    np.testing.assert_allclose(rounded, exact, atol=0.05)
    assert answers(*model) == answers("--model_dir", export, *views) == rounded
    assert answers(*model, env=SLOWER) == exact


def test_embeddings_follow_the_type_and_heat_maps_are_in_fp32(resnet, run, photos, tmp_path):
    def outputs(*flags):
        files = ["--embeddings", tmp_path / "e.npy", "--heatmaps", tmp_path / "maps"]
        done = resnet("predict", "--json", "--model_dir", run, *files, *flags, *photos)
        return np.load(tmp_path / "e.npy"), [row["heatmaps"] for row in json_lines(done)]

    (rounded, maps), (exact, exact_maps) = outputs(), outputs(*FP32)
    assert 0 < np.abs(rounded - exact).max() < 0.05 * np.abs(exact).max()
    assert maps == exact_maps


def test_what_was_not_scored_in_bf16_predicts_in_fp32(answers, exported, published):
    for model in (["--model_dir", exported / "run"], ["--pretrained", published]):
        assert answers(*model) == answers(*model, *FP32) != answers(*model, *BF16)


@pytest.mark.parametrize(("flags", "dtype"), [([], "bf16"), (FP32, "fp32")])
def test_the_server_passes_the_probe_and_answers_as_predict_does(
    serve, answers, export, photos, flags, dtype
):
    server = serve(*flags, base=export)
    assert (WAY_TO_FP32 in server.messages) == (dtype == "bf16")
    served = [server.predict({"inputs": [b64(photo.read_bytes())]})[1]["outputs"] for photo in photos]
    expected = answers("--model_dir", export, "--dtype", dtype, "--batch_size", 1)
    np.testing.assert_allclose([each["probabilities"][0] for each in served], expected, atol=1e-6)


def test_an_export_is_the_same_whichever_type_is_faster(resnet, answers, run, tmp_path):
    images = class_folders(tmp_path / "images", 25)

    def serving_file(*flags, env):
        folders = ["--model_dir", run, "--export_dir", tmp_path / "export", "--format", "safetensors"]
        return Path(
            result(resnet("export", "--json", *folders, *flags, env=env))["path"], "model.safetensors"
        )

    for flags in ([], ["--int8", "--data_dir", images]):
        file = serving_file(*flags, env=FASTER)
        assert file.read_bytes() == serving_file(*flags, env=SLOWER).read_bytes()
        model = ["--model_dir", file]
        assert answers(*model) == answers(*model, *BF16) != answers(*model, *FP32)


def test_an_int8_exports_float_layers_take_the_faster_type(resnet, score, data, tmp_path):
    run = ["--model_dir", tmp_path / "run"]
    resnet("train", *run, "--data_dir", data, "--train_steps", STEPS, *TINY, *FP32)
    images = ["--data_dir", class_folders(tmp_path / "images", 25)]
    resnet("export", *run, "--int8", *images, "--export_dir", tmp_path / "int8", "--format", "safetensors")
    assert score(tmp_path / "int8", "--data_dir", data)[0] == "bf16"
    assert score(tmp_path / "int8", "--data_dir", data, env=SLOWER)[0] == "fp32"


@pytest.mark.parametrize(
    ("flags", "env", "dtype"), [([], FASTER, "bf16"), ([], SLOWER, "fp32"), (FP32, FASTER, "fp32")]
)
def test_a_model_runs_in_the_type_that_its_thresholds_were_fitted_in(
    resnet, score, run, tmp_path, flags, env, dtype
):
    run = shutil.copytree(run, tmp_path / "run")
    goals = ["--recall", "red=0.9", "--unknown", 0.1]
    fitted = result(resnet("calibrate", "--json", "--model_dir", run, *goals, *flags, env=env))
    scores = result(resnet("eval", "--json", "--model_dir", run))
    assert fitted["dtype"] == scores["dtype"] == dtype
    for name in ("top1", "loss", "unknown"):
        assert scores[name] == pytest.approx(fitted["validation"]["after"][name], rel=1e-6)
    assert scores["unknown"] == 12  # a tenth; cosines in bf16 would tie
    resnet("calibrate", "--model_dir", run, "--undo")
    assert score(run)[0] == "bf16"


def test_fine_tuning_extracts_features_in_the_faster_type(resnet, score, weights, data, published, tmp_path):
    def tune(name, *flags):
        folders = ["--data_dir", data, "--model_dir", tmp_path / name, "--pretrained", published]
        return result(resnet("train", "--json", *folders, "--fine_tune", "--train_steps", STEPS, *flags))

    tuned = tune("auto")
    assert score(tmp_path / "auto") == (tuned["dtype"], pytest.approx(tuned["loss"], rel=1e-6))
    assert (tuned["dtype"], tune("fp32", *FP32)["dtype"]) == ("bf16", "fp32")
    assert weights(tmp_path / "auto") != weights(tmp_path / "fp32")


def test_check_extracts_features_in_the_faster_type(resnet, data, published):
    def check(*flags, **options):
        return resnet("check", "--json", "--data_dir", data, "--pretrained", published, *flags, **options)

    done = check()
    assert WAY_TO_FP32 in done.stderr
    assert result(done) != result(check(*FP32)) == result(check(env=SLOWER))


def test_bench_times_the_type_that_would_be_used(resnet, run, exported):
    def timed(*flags, **options):
        return result(resnet("bench", "--json", "--steps", 1, *flags, **options))["dtype"]

    assert timed(*TINY) == timed(*TINY, "--inference") == timed("--model_dir", run) == "bf16"
    assert timed(*TINY, env=SLOWER) == timed(*TINY, *FP32) == timed("--model_dir", exported / "run") == "fp32"


def test_python_follows_the_same_rules(package, weights, answers, data, photos, run, tmp_path):
    keywords = {"data_dir": data, "train_steps": STEPS, **TINY_KEYWORDS}
    trained = package.train(model_dir=tmp_path / "run", **keywords)
    assert trained.dtype == trained.evaluation.dtype == "bf16" and weights(tmp_path / "run") == weights(run)
    original = keywords | {"recipe": "cifar10", "max_train_steps": 1}
    assert package.train(model_dir=tmp_path / "default", **original).dtype == "fp32"
    assert package.train(model_dir=tmp_path / "auto", dtype="auto", **original).dtype == "bf16"
    for asked, used in [(None, "bf16"), ("auto", "bf16"), ("fp32", "fp32")]:
        model = package.load(run, dtype=asked)
        assert model.dtype == package.evaluate(model_dir=run, dtype=asked).dtype == used
        expected = [max(row) for row in answers("--model_dir", run, "--dtype", used)]
        assert [answer.probability for answer in model.predict(photos)] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("second", "dtype"), [("on", "bf16"), ("off", "fp32")])
def test_ranks_take_bf16_only_if_it_is_faster_on_all(mpirun, build_dir, data, run, tmp_path, second, dtype):
    def on_two_ranks(*arguments):
        each = [[f"RESNET_CPU_BF16={faster}", build_dir / "resnet", *arguments] for faster in ("on", second)]
        return result(mpirun(2, each=each, program=shutil.which("env")).finish())["dtype"]

    flags = ["--data_dir", data, "--model_dir", tmp_path / "run", "--train_steps", 2, *TINY]
    assert on_two_ranks("train", "--json", "--threads", 1, *flags) == dtype
    assert on_two_ranks("eval", "--json", "--threads", 1, "--model_dir", run) == dtype


def test_xlas_processor_keeps_fp32(resnet, xla):
    assert result(resnet("bench", "--json", "--steps", 1, *TINY, "--device", xla))["dtype"] == "fp32"


@pytest.mark.parametrize(("capability", "dtype"), [("7.5", "fp32"), ("8.0", "bf16"), ("12.0", "bf16")])
def test_a_gpu_takes_bf16_from_ampere_on(resnet, xla, build_dir, capability, dtype):
    gpu = ["--device", "gpu", "--num_gpus", 1, "--pjrt_plugin", build_dir / "tests/libpretend_gpu_plugin.so"]
    done = resnet(
        "bench", "--json", "--steps", 1, "--inference", *TINY, *gpu, env={"PRETEND_CAPABILITY": capability}
    )
    assert result(done)["dtype"] == dtype
