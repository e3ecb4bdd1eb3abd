"""Training, evaluation and conversion under mpirun."""

import os
import re
import signal
import subprocess

import pytest
from support.data import idx_folder, result, split_folders, write
from support.ranks import MPIRUN, largest_difference

ROUNDING = 1e-4
MODEL = ["--resnet_size", 8, "--width", 0.5, "--optimizer", "nesterov", "--threads", 1, "--json"]


@pytest.fixture
def train(tmp_path):
    """train("run", ...) is the arguments of a run in that folder."""
    data = idx_folder(tmp_path / "data")
    return lambda name, *flags: ["train", "--data_dir", data, "--model_dir", tmp_path / name, *MODEL, *flags]


def checkpoints(tmp_path, step):
    return [tmp_path / name / f"model-{step}.safetensors" for name in ("one", "many")]


@pytest.mark.parametrize("ranks, micro_batch", [(2, 6), (3, 4), (2, 3)])
def test_ranks_equal_one_process_with_that_many_micro_batches(
    resnet, mpirun, train, tmp_path, ranks, micro_batch
):
    flags = ["--train_steps", 10, "--batch_size", 12, "--micro_batch_size", micro_batch]
    alone = result(resnet(*train("one", *flags)))
    job = mpirun(ranks, *train("many", *flags)).finish()
    assert largest_difference(*checkpoints(tmp_path, 10)) < ROUNDING
    assert (result(job)["examples"], result(job)["top1"]) == (31, alone["top1"])
    assert result(job)["loss"] == pytest.approx(alone["loss"], abs=ROUNDING)
    assert job.stderr.count("Model:") == 1
    assert len(list((tmp_path / "many").glob("events.*"))) == 1


def test_every_method_gives_the_same_on_two_ranks(resnet, mpirun, train, tmp_path):
    flags = (
        "--train_steps 6 --batch_size 8 --micro_batch_size 4 --ema_decay 0.9 --mixup_alpha 1 --cutmix_alpha 1"
    )
    flags += " --trivial_augment --dropblock_groups 2,3 --dropblock_size 2 --progressive_sizes 8,12"
    resnet(*train("one", *flags.split()))
    mpirun(2, *train("many", *flags.split())).finish()
    assert largest_difference(*checkpoints(tmp_path, 6)) < ROUNDING


def test_a_run_resumes_with_another_number_of_ranks(resnet, mpirun, train, tmp_path):
    flags = ["--train_steps", 9, "--batch_size", 12, "--micro_batch_size", 2]
    resnet(*train("one", *flags))
    mpirun(3, *train("many", *flags, "--max_train_steps", 3)).finish()
    assert "Resuming from step 3" in mpirun(2, *train("many", "--max_train_steps", 6)).finish().stderr
    resnet(*train("many"))
    assert largest_difference(*checkpoints(tmp_path, 9)) < ROUNDING


def test_evaluation_is_exact_and_counts_a_bad_image_once(resnet, mpirun, exported, tmp_path):
    write(split_folders(tmp_path / "data") / "val/blue/cut.jpg", b"\xff\xd8\xff\xe0 and no more")
    (tmp_path / "data/val/red").rename(tmp_path / "data/val" / '<b>"rosé"')
    arguments = ["eval", "--json", "--model_dir", exported / "run", "--data_dir", tmp_path / "data/val"]
    alone = result(resnet(*arguments, "--validation_fraction", 0))
    shared = result(mpirun(3, *arguments, "--validation_fraction", 0, "--batch_size", 2).finish())
    assert (alone["examples"], alone["skipped"]) == (9, 1)
    assert shared.pop("loss") == pytest.approx(alone.pop("loss"), abs=1e-6)
    assert shared == alone


def test_all_reduce_at_inference_scores_the_same_on_any_number_of_ranks(resnet, mpirun, tmp_path):
    flags = ["--json", "--data_dir", idx_folder(tmp_path / "data"), "--model_dir", tmp_path / "run"]
    resnet("train", *flags, "--train_steps", 2, program="tests/every_operator")
    alone = result(resnet("eval", *flags))["loss"]
    assert result(mpirun(2, "eval", *flags).finish())["loss"] == pytest.approx(alone, rel=1e-6)


def test_fine_tuning_on_two_ranks_equals_one(resnet, mpirun, exported, tmp_path):
    flags = ["--data_dir", split_folders(tmp_path / "data"), "--pretrained", exported / "run", "--json"]
    flags += ["--fine_tune", "--train_steps", 20, "--batch_size", 8]
    alone = result(resnet("train", *flags, "--model_dir", tmp_path / "one"))
    shared = result(mpirun(2, "train", *flags, "--model_dir", tmp_path / "many").finish())
    assert shared["loss"] == pytest.approx(alone["loss"], abs=ROUNDING)


LONG = ["--train_steps", 1500, "--batch_size", 8, "--save_checkpoints_steps", 50, "--steps_per_eval", 500]
LONG += ["--keep_checkpoint_max", 0]


@pytest.mark.parametrize("victim", [0, 1])
def test_a_killed_rank_ends_the_job_and_a_restart_ends_at_the_same_weights(
    mpirun, train, weights, tmp_path, victim
):
    mpirun(2, *train("one", *LONG)).finish()
    job = mpirun(2, *train("many", *LONG))
    job.wait_for(tmp_path / "many/model-100.safetensors")
    os.kill(job.pids()[victim], signal.SIGKILL)
    job.finish(status=None)
    assert not (tmp_path / "many/model-1500.safetensors").exists()
    assert "Resuming from step" in mpirun(2, *train("many", *LONG)).finish().stderr
    assert weights(tmp_path / "many") == weights(tmp_path / "one")


def test_a_signal_to_one_rank_stops_all_at_one_step_and_saves(mpirun, train, weights, tmp_path):
    mpirun(2, *train("one", *LONG)).finish()
    job = mpirun(2, *train("many", *LONG))
    job.wait_for(tmp_path / "many/model-100.safetensors")
    os.kill(job.pids()[1], signal.SIGTERM)
    [step] = re.findall(r"Stopped at step (\d+), and saved", job.finish(128 + signal.SIGTERM).stderr)
    assert f"Resuming from step {step}." in mpirun(2, *train("many", *LONG)).finish().stderr
    assert weights(tmp_path / "many") == weights(tmp_path / "one")


def test_a_stalled_rank_is_named_and_ends_the_job(resnet, mpirun, train, tmp_path):
    job = mpirun(2, *train("run", *LONG, "--rank_timeout", 3))
    job.wait_for(tmp_path / "run/model-50.safetensors")
    os.kill(job.pids()[1], signal.SIGSTOP)
    assert re.search(r"rank 1 on \S+ has been silent for 3 s", job.finish(status=None).stderr)
    assert result(resnet("info", "--json", "--model_dir", tmp_path / "run"))["step"] >= 50


def test_ranks_on_one_host_share_its_cores(mpirun, train, tmp_path):
    job = mpirun(2, *train("run", *LONG))
    job.wait_for(tmp_path / "run/model-50.safetensors")
    first, second = map(os.sched_getaffinity, job.pids().values())
    assert first | second == os.sched_getaffinity(0)
    assert not first & second or len(first | second) == 1


@pytest.mark.parametrize("flags", [[], ["--bind-to", "core"]])
def test_open_mpi_5s_binding_is_undone_unless_it_was_asked_for(resnet, flags):
    """The shell stands in for its launcher, which binds a rank and tells it no more than this."""
    cores = sorted(os.sched_getaffinity(0))
    launcher = ["sh", "-c", f'taskset -c {cores[0]} "$0" $ARGUMENTS; exit $?']
    env = {"PRTE_LAUNCHED": "1", "OMPI_COMM_WORLD_SIZE": "1"}
    arguments = "bench --resnet_size 8 --image_size 8 --batch_size 2 --steps 1 --json"
    bound = resnet(*flags, prefix=launcher, env=env | {"ARGUMENTS": arguments})
    alone = resnet(*arguments.split(), prefix=["taskset", "-c", str(cores[0])] if flags else [])
    assert result(bound)["device"] == result(alone)["device"]


def test_ranks_that_disagree_are_refused_before_anything_is_written(mpirun, train, tmp_path):
    job = mpirun(2, *train("run", "--train_steps", 2), each=[["--seed", 1], ["--seed", 2]]).finish(1)
    assert "--seed is 1 and 2" in job.stderr
    folders = [["--data_dir", idx_folder(tmp_path / str(count), count)] for count in (90, 93)]
    job = mpirun(2, "train", "--model_dir", tmp_path / "run", *MODEL, each=folders).finish(1)
    assert "the training data's fingerprint is" in job.stderr
    assert not (tmp_path / "run").exists()


def test_a_rank_that_fails_alone_ends_the_job_with_its_message(mpirun, tmp_path):
    folders = [["--data_dir", idx_folder(tmp_path / "data")], ["--data_dir", tmp_path / "nowhere"]]
    job = mpirun(2, "train", "--model_dir", tmp_path / "run", *MODEL, each=folders).finish(1)
    assert f"rank 1: {tmp_path}/nowhere" in job.stderr


def test_a_shared_conversion_writes_the_same_files(resnet, mpirun, tmp_path):
    flags = ["convert", "--json", "--data_dir", split_folders(tmp_path / "data"), "--train_shards", 5]
    write(tmp_path / "data/train/red/cut.jpg", b"\xff\xd8\xff\xe0 and no more")
    alone = result(resnet(*flags, "--output_dir", tmp_path / "one"))
    assert result(mpirun(3, *flags, "--output_dir", tmp_path / "many").finish()) == alone
    assert alone == {"train": 24, "validation": 9, "skipped": 1}
    one, many = (
        {p.name: hash(p.read_bytes()) for p in (tmp_path / name).iterdir() if "lock" not in p.name}
        for name in ("one", "many")
    )
    assert one == many


@pytest.fixture
def hosts(tmp_path):
    """The flags of an mpirun whose hosts are three network namespaces on one bridge."""
    names = [f"resnet{os.getpid()}-{number}" for number in range(3)]

    def ip(command):
        return subprocess.run(["ip", *command.split()], capture_output=True).returncode

    try:
        if ip(f"netns add {names[0]}") != 0 or ip(f"netns exec {names[0]} true") != 0:
            pytest.skip("network namespaces need root, outside a chroot")
        script = [f"-n {names[0]} link add net type bridge"]
        for number, name in enumerate(names[1:]):
            script += [
                f"netns add {name}",
                f"-n {names[0]} link add port{number} type veth peer name net netns {name}",
                f"-n {names[0]} link set port{number} master net up",
            ]
        for number, name in enumerate(names):
            script += [f"-n {name} address add 10.77.0.{number + 1}/24 dev net"]
            script += [f"-n {name} link set {link} up" for link in ("net", "lo")]
        for command in script:
            assert ip(command) == 0, command
        # It stands in for ssh. Each host needs a name and a temporary folder of its own.
        agent = tmp_path / "agent"
        agent.write_text(
            "#!/bin/sh\nn=$((${1##*.} - 1)); shift\n"
            f"export TMPDIR={tmp_path}/host$n; mkdir -p $TMPDIR\n"
            f'exec ip netns exec resnet{os.getpid()}-$n unshare --uts sh -c "hostname host$n; $*"\n'
        )
        agent.chmod(0o755)
        settings = {"plm_rsh_agent": agent, "plm_rsh_no_tree_spawn": 1, "btl": "self,tcp", "pml": "ob1"}
        settings |= {"oob_tcp_if_include": "net", "btl_tcp_if_include": "net", "rtc": "^hwloc"}
        flags = [word for name, value in settings.items() for word in ("--mca", name, str(value))]
        (tmp_path / "hosts").write_text("".join(f"10.77.0.{number} slots=1\n" for number in (1, 2, 3)))
        yield [
            "ip",
            "netns",
            "exec",
            names[0],
            *MPIRUN,
            *flags,
            "--default-hostfile",
            str(tmp_path / "hosts"),
        ]
    finally:
        for name in names:
            ip(f"netns delete {name}")


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_in_network_namespaces_equal_one_process(resnet, mpirun, hosts, train, tmp_path, ranks):
    flags = ["--train_steps", 10, "--batch_size", 12, "--micro_batch_size", 12 // ranks]
    resnet(*train("one", *flags))
    where = mpirun(ranks, "/proc/self/ns/net", program="/bin/readlink", launcher=hosts).finish()
    assert len(set(where.stdout.split())) == ranks
    mpirun(ranks, *train("many", *flags), launcher=hosts).finish()
    assert largest_difference(*checkpoints(tmp_path, 10)) < ROUNDING


def test_a_plugin_exchanges_values_through_the_ranks(mpirun, xla, build_dir, train, tmp_path):
    plugin = ["--device", xla, "--pjrt_plugin", build_dir / "tests/librecording_plugin.so"]
    job = mpirun(2, *train("run", *plugin), env={"RECORDING_PREFIX": str(tmp_path / "rank")}).finish(1)
    for rank in (0, 1):
        assert (tmp_path / f"rank{rank}").read_text().splitlines() == [
            "try absent: error 5",
            "get absent: error 4",
            "put: done",
            f"get other: 100000 bytes of rank {1 - rank}",
            f"try other: 100000 bytes of rank {1 - rank}",
            f"get own: 100000 bytes of rank {rank}",
        ]
    # XLA's CPU plugin, which it passes on to, would train a model of its own on each rank.
    assert "does not join the devices of several ranks" in job.stderr
