"""Random sequences of commands on one folder. RESNET_TEST_SEQUENCES sets how many."""

import hashlib
import itertools
import json
import os
import random
import re
import shutil
import signal

import pytest
from safetensors.numpy import load_file
from support.data import COLOURS, class_folders, encoded, photo, result, write
from support.torch_weights import made_up_weights, save_model, timm_config

SEQUENCES = int(os.environ.get("RESNET_TEST_SEQUENCES", "12"))
COMMANDS_IN_SEQUENCE = 7
QUICK = ["--image_size", 8, "--batch_size", 8, "--threads", 1, "--loader_threads", 1]
CHANGES = [
    ["--best_metric", "f1"],
    ["--best_metric", "loss"],
    ["--ema_decay", 0.5],
    ["--ema_decay", 0],
    ["--learning_rate", 3],
    ["--learning_rate", 1e12],
    ["--resize_mode", "squash"],
    ["--early_stopping_patience", 1],
    ["--keep_checkpoint_max", 1],
    ["--mode", "train"],
]
# All that may end a command of these sequences with a failure.
REFUSALS = [
    "has changed",
    "the run has ended",
    "has stopped early",
    "not finite",
    "the loss became",
    "--best_metric",
    "was scored",
    "began from",
]


def tensors_digest(path):
    tensors = {name: value for name, value in load_file(path).items() if not name.startswith("/calibration")}
    return hashlib.sha256(
        b"".join(name.encode() + tensors[name].tobytes() for name in sorted(tensors))
    ).digest()


class Sequence:
    def __init__(self, seed, resnet, start, package, root):
        self.random, self.resnet, self.start, self.package = random.Random(seed), resnet, start, package
        self.root, self.run, self.data = root, root / "run", root / "data"
        self.length, self.new_photos = self.random.randint(2, 6), itertools.count(1000)
        self.results = {}  # by step, the tensors of each model that was reported or calibrated
        self.calibrations = {}
        self.model = None  # its step, where the last command has said
        self.history = []
        scratch = ["--resnet_size", 8, "--width", 0.25]
        pretrained = ["--pretrained", root / "published"]
        ruinous = [*pretrained, "--learning_rate", 3]
        starts = [
            scratch,
            [*scratch, "--best_metric=top1"],
            pretrained,
            [*pretrained, "--fine_tune"],
            ruinous,
            ruinous,
        ]
        self.first_flags = [*self.random.choice(starts), "--steps_per_eval", self.random.randint(1, 3)]

    def has_run(self):
        return any(self.run.glob("model-*"))

    def training(self, *flags):
        first = [] if self.has_run() else self.first_flags
        folders = ["--model_dir", self.run, "--data_dir", self.data]
        return ["train", "--json", *folders, *QUICK, *first, "--train_steps", self.length, *flags]

    def command(self, *arguments):
        self.history.append(" ".join(map(str, arguments)))
        done = self.resnet(*arguments, status=None)
        refused = done.returncode in (1, 2) and any(
            cause in done.stderr.splitlines()[-1] for cause in REFUSALS
        )
        assert done.returncode == 0 or refused, done.stderr
        return None if refused else result(done)

    def remember(self, step):
        digest = tensors_digest(self.run / f"model-{step}.safetensors")
        assert self.results.setdefault(step, digest) == digest
        self.model = step

    def train(self, *flags):
        self.model = None
        reported = self.command(*self.training(*flags))
        if not reported:
            return
        self.remember(reported["step"])
        if "loss" in reported:
            assert self.evaluate().loss == pytest.approx(reported["loss"], rel=1e-3, abs=1e-4)

    def extend(self, *flags):
        self.length += self.random.randint(1, 4)
        self.train("--allow_changes", *flags)

    def pause(self):
        self.length += 3
        self.train("--allow_changes", "--max_train_steps", self.length - self.random.randint(1, 2))

    def stop(self):
        self.length += 4
        how = self.random.choice([signal.SIGINT, signal.SIGKILL])
        scores_seen = self.random.randint(1, 3)
        arguments = self.training("--allow_changes")
        self.history.append(f"{how.name} after {scores_seen} scores: {' '.join(map(str, arguments))}")
        process = self.start(*arguments)
        for line in process.stderr:
            scores_seen -= line.startswith("Step ")
            if scores_seen == 0:
                break
        process.send_signal(how)
        self.model = None
        printed = process.communicate()[0]
        if printed:
            self.remember(json.loads(printed)["step"])

    def change(self):
        split = self.random.choice(["train", "val", None, None])
        if split:
            self.history.append(f"a new photo in {split}")
            number = next(self.new_photos)
            write(self.data / split / f"red/{number}.jpg", encoded(photo(COLOURS["red"], number)))
        flags = [] if split else self.random.choice(CHANGES)
        if self.random.random() < 0.5:
            self.extend(*flags)
        else:
            self.train("--allow_changes", *flags)

    def calibrate(self):
        path = self.random.choice(sorted(self.run.glob("model-*")))
        targets = [[self.run], [self.run, "--checkpoint=best"], [self.run, "--checkpoint=last"], [path]]
        done = self.command(
            "calibrate",
            "--json",
            "--threads",
            1,
            "--unknown",
            0.1,
            "--model_dir",
            *self.random.choice(targets),
        )
        if done:
            step = int(re.search(r"model-(\d+)", done["path"])[1])
            self.remember(step)
            self.calibrations[step] = (self.run / f"model-{step}.safetensors").read_bytes()

    def report(self):
        path = self.random.choice(sorted(self.run.glob("model-*")))
        self.resnet("eval", "--model_dir", self.run, "--report", path, status=1)

    def evaluate(self):
        return self.package.evaluate(model_dir=self.run, threads=1, progress=False)

    def answers(self, path):
        answers = self.package.load(path, threads=1, progress=False).predict(
            self.data / "val/blue", progress=False
        )
        return [(answer.unknown, [score.probability for score in answer.predictions]) for answer in answers]

    def check(self):
        for step, digest in self.results.items():
            assert tensors_digest(self.run / f"model-{step}.safetensors") == digest
            self.package.load(self.run, checkpoint=str(step), threads=1, progress=False)
        for step, content in self.calibrations.items():
            assert (self.run / f"model-{step}.safetensors").read_bytes() == content
        if not self.has_run():
            return
        scores = self.evaluate()
        assert self.model in (None, scores.step)
        if scores.loss is None:
            assert self.model is None or "--mode train" in " ".join(self.history)
            return
        exported = self.package.export(
            model_dir=self.run, export_dir=self.root / "export", format=["safetensors"], progress=False
        )
        assert (
            self.answers(self.run)
            == self.answers(exported)
            == self.answers(self.run / f"model-{scores.step}.safetensors")
        )

    def play(self):
        for _ in range(COMMANDS_IN_SEQUENCE):
            commands = [self.train, self.pause, self.stop]
            if self.has_run():
                commands += [
                    self.extend,
                    self.change,
                    self.change,
                    self.calibrate,
                    self.calibrate,
                    self.report,
                ]
            self.random.choice(commands)()
            self.check()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    class_folders(root / "data/train", 4)
    class_folders(root / "data/val", 7, first=100)
    save_model(root / "published", made_up_weights(), timm_config())
    return root


@pytest.mark.parametrize("seed", range(SEQUENCES))
def test_no_result_is_lost_and_all_commands_take_one_model(resnet, start, package, inputs, tmp_path, seed):
    sequence = Sequence(seed, resnet, start, package, shutil.copytree(inputs, tmp_path / "root"))
    try:
        sequence.play()
    finally:
        print("\n".join(sequence.history))
    shutil.rmtree(tmp_path / "root")
