"""Has a release write its fixtures, and records its answers about them in answers.json.

Usage: python tests/write_fixtures.py COMMAND RELEASE
COMMAND is that release's `resnet`, and RELEASE names its folder in tests/fixtures.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.releases import ODD_NAMES, WORK, description, predictions, scores, write_data

COMMAND, RELEASE = sys.argv[1:]
FIXTURES = Path(__file__).parent / "fixtures" / RELEASE
NETWORK = ["--resnet_size", 8, "--width", 0.125]
SHORT = ["--batch_size", 6, "--train_steps", 24, "--keep_checkpoint_max", 1]
STOPPED = ["--max_train_steps", 12, "--steps_per_eval", 12]

answers = {"models": {}, "shards": {}}


def resnet(*arguments):
    environment = os.environ | {"RESNET_CACHE_DIR": str(WORK / "cache")}
    command = [COMMAND, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment)


def offers(command, flag):
    return f"--{flag} " in resnet(command, "--help_all").stdout


def keep(name, *patterns):
    for pattern in patterns:
        for path in (WORK / name).glob(pattern):
            (FIXTURES / path.relative_to(WORK)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, FIXTURES / path.relative_to(WORK))


def record(name, data):
    model = FIXTURES / name
    facts = answers["models"][name] = {
        "data": data,
        "description": description(resnet, model),
        "predictions": predictions(resnet, model, WORK),
        "scores": scores(resnet, "eval", model, WORK / data),
    }
    if offers("predict", "tta"):
        facts["predictions_with_views"] = predictions(resnet, model, WORK, "--tta")
    return facts


def train(name, data, *flags):
    hold_out = ["--validation_fraction", 0.3] if data == "unsplit" else []
    resnet("train", "--model_dir", WORK / name, "--data_dir", WORK / data, *SHORT, *hold_out, *flags)


def finished_run(name, data, *flags):
    train(name, data, "--steps_per_eval", 24, *flags)
    keep(name, "model-*", "settings.yaml")
    record(name, data)


def stopped_run(name, data, *flags):
    train(name, data, *STOPPED, *flags)
    keep(name, "model-*", "settings.yaml")
    record(name, data)["end"] = scores(resnet, "train", WORK / name, WORK / data)


def export(name, run, data, *flags):
    resnet(
        "export", "--model_dir", WORK / run, "--export_dir", WORK / name, "--format", "safetensors", *flags
    )
    [version] = (WORK / name).iterdir()
    version.rename(WORK / name / "1")
    keep(name, "1/*")
    record(name, data)


def shards(name, run, data, *flags):
    resnet("convert", "--data_dir", WORK / data, "--output_dir", WORK / name, *flags)
    keep(name, "[!.]*")
    answers["shards"][name] = {
        "model": run,
        "scores": scores(resnet, "eval", FIXTURES / run, FIXTURES / name),
    }


def calibrated_run(name, run, data, *flags):
    shutil.copytree(WORK / run, WORK / name)
    resnet("calibrate", "--model_dir", WORK / name, "--data_dir", WORK / data, *flags)
    keep(name, "model-*")
    record(name, data)


def settings_with_odd_paths():
    for name, odd in ODD_NAMES.items():
        data = shutil.copytree(WORK / "split", WORK / os.fsdecode(odd))
        train(name, data, *NETWORK, "--max_train_steps", 1)
        keep(name, "settings.yaml")


def main():
    shutil.rmtree(FIXTURES, ignore_errors=True)
    turns = ["--quarter_turns"] if offers("train", "quarter_turns") else []
    finished_run("finished", "split", *NETWORK, *turns)
    stopped_run("stopped", "unsplit", *NETWORK, "--ema_decay", 0.5, "--progressive_sizes", "8,12")
    stopped_run("stopped_in_bf16", "split", *NETWORK, "--dtype", "bf16")
    pretrained = ["--pretrained", WORK / "finished"]
    finished_run("fine_tuned", "unsplit", *pretrained, "--fine_tune")
    stopped_run("stopped_classifier", "unsplit", *pretrained, "--fine_tune")
    stopped_run("stopped_fine_tuning", "unsplit", *pretrained)
    export("export", "finished", "split", "--image_bytes_as_serving_input")
    shards("shards", "finished", "split")
    settings_with_odd_paths()
    if offers("export", "int8"):
        export("export_in_int8", "finished", "split", "--int8", "--data_dir", WORK / "many")
    if offers("train", "task"):
        finished_run("multilabel", "leaves", *NETWORK, "--task", "multilabel")
        shards("multilabel_shards", "multilabel", "leaves", "--task", "multilabel")
    if "calibrate" in resnet("--help").stdout:
        calibrated_run("calibrated", "finished", "many", "--recall", "red=0.9", "--unknown", 0.2)
        export("export_calibrated", "calibrated", "split")
    if not offers("train", "pixel_range"):  # which came with the reading of PPM files
        train("without_ppm", "with_ppm", *NETWORK, *STOPPED)
        keep("without_ppm", "model-*")
    (FIXTURES / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")


WORK.mkdir()
try:
    write_data(WORK)
    main()
finally:
    shutil.rmtree(WORK)
