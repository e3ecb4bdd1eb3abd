"""Every flag of the original programs is taken, under its long and its short name."""

import re

import pytest
from support.data import cifar10_folder, list_rows, result, split_folders

TPU = """use_tpu=false tpu=name gcp_project=p tpu_zone=z data_dir=records model_dir=run export_dir=export
    mode=train_and_eval resnet_depth=18 num_label_classes=3 train_steps=2 train_batch_size=4 eval_batch_size=4
    num_train_images=24 num_eval_images=9 steps_per_eval=1 eval_timeout=1 iterations_per_loop=2 num_cores=1
    num_parallel_calls=2 precision=float32 data_format=channels_last transpose_input=true
    base_learning_rate=0.1 momentum=0.9 weight_decay=1e-4 label_smoothing=0.1 enable_lars=true poly_rate=1
    use_cache=true use_async_checkpointing=true skip_host_call=true log_step_count_steps=1 bigtable_project=p
    bigtable_instance= bigtable_table=imagenet bigtable_train_prefix=train_ bigtable_eval_prefix=validation_
    bigtable_column_family=tfexample bigtable_column_qualifier=example image_size=32 dropblock_groups=3,4
    dropblock_keep_prob=0.9 dropblock_size=3 profile_every_n_steps=1 default_hparams_file=a.yaml
    config_file=b.yaml params_override=seed=3 export_to_tpu=true inference_with_all_cores=true
    add_warmup_requests=true model_name=resnet inference_batch_sizes=8"""
# A short name follows its long one.
OFFICIAL = """data_dir|dd=records model_dir|md=run clean=true resnet_size|rs=18 resnet_version|rv=2
    train_epochs|te=1 epochs_between_evals|ebe=1 batch_size|bs=4 weight_decay=1e-4 label_smoothing=0
    image_bytes_as_serving_input=true num_gpus|ng=0 dtype|dt=fp16 loss_scale|ls=128
    data_format|df=channels_first fine_tune|ft=false eval_only=false export_dir|ed=export stop_threshold|st=1
    max_train_steps|mts=2 use_synthetic_data|synth=false enable_lars=false use_train_and_evaluate=true
    hooks|hk=LoggingTensorHook inter_op_parallelism_threads|inter=1 intra_op_parallelism_threads|intra=1
    per_gpu_thread_count|pgtc=1 tf_gpu_thread_mode|gt_mode=gpu_private datasets_num_private_threads=1
    tf_data_experimental_slack=true distribution_strategy|ds=mirrored all_reduce_alg|ara=nccl worker_hosts=
    num_packs=1 task_index=-1 fp16_implementation=casting benchmark_logger_type=BaseBenchmarkLogger
    benchmark_log_dir=logs benchmark_test_id=1 gcp_project=p log_steps=1 bigquery_data_set=a
    bigquery_run_table=b bigquery_run_status_table=c bigquery_metric_table=d"""
WARM_START = "pretrained_model_checkpoint_path|pmcp=run fine_tune|ft=true data_dir=records model_dir=tuned"
ESTIMATOR = """output_dir=run train_data_path=records/train* eval_data_path=records/validation*
    num_train_images=24 num_eval_images=9 train_batch_size=4 learning_rate=0.01 train_steps=2 ksize1=3
    ksize2=4 nfil1=2 nfil2=3 dprob=0.5 batch_norm=true use_tpu=false tpu=name project=p tpu_zone=z
    job-dir=job"""
CONVERTERS = [
    """train_csv=train.csv validation_csv=val.csv labels_file=labels.txt project_id=p output_dir=a
    runner=DirectRunner""",
    """raw_data_dir=photos local_scratch_dir=b gcs_upload=false project=p gcs_output_path=gs://bucket/b
    imagenet_username=name imagenet_access_key=key""",
]


def flags(listed, short=False):
    pairs = (word.split("=", 1) for word in listed.split())
    return [f"--{names.split('|')[-1 if short else 0]}={value}" for names, value in pairs]


@pytest.fixture
def run(resnet, tmp_path):
    resnet("convert", "--data_dir", split_folders(tmp_path / "photos"), "--output_dir", tmp_path / "records")
    return lambda *arguments, **options: result(resnet(*arguments, "--json", cwd=tmp_path, **options))


def test_the_tpu_program(run, tmp_path):
    (tmp_path / "a.yaml").write_text("width: 0.125\nseed: 1\nkeep_checkpoint_max: 2\n")
    (tmp_path / "b.yaml").write_text("seed: 2\nkeep_checkpoint_max: 4\n")
    assert run("train", "--recipe=tpu", *flags(TPU))["step"] == 2
    settings = (tmp_path / "run/settings.yaml").read_text().splitlines()
    assert {"width: 0.125", "keep_checkpoint_max: 4", "seed: 3", "optimizer: lars"} <= set(settings)


@pytest.mark.parametrize("short", [False, True])
def test_the_official_programs(run, tmp_path, short):
    small = ["--width=0.125", "--image_size=32"]
    assert run("train", "--recipe=official", *small, *flags(OFFICIAL, short))["step"] <= 2
    assert run("train", "--recipe=official", "--train_steps=3", *flags(WARM_START, short))["step"] == 3
    cifar = f"data_dir|dd={cifar10_folder(tmp_path / 'cifar')} resnet_size|rs=8 model_dir|md=cifar-run"
    assert run("train", "--recipe=cifar10", *flags(OFFICIAL, short), *flags(cifar, short))["examples"] == 20


def test_the_custom_estimator(run):
    assert run("train", "--image_size=32", *flags(ESTIMATOR), program="examples/flowers")["step"] == 2


@pytest.mark.parametrize("listed", CONVERTERS, ids=["jpeg_to_tf_record", "imagenet_to_gcs"])
def test_the_converters(run, tmp_path, listed):
    for name in ("train", "val"):
        rows = list_rows(tmp_path / "photos" / name, tmp_path)
        (tmp_path / f"{name}.csv").write_text("".join(f"{path},{label}\n" for path, label in rows))
    (tmp_path / "labels.txt").write_text("red\ngreen\nblue\n")
    assert run("convert", *flags(listed)) == {"train": 24, "validation": 9, "skipped": 0}


def test_hosts_by_address_are_refused_with_the_way_out(resnet, tmp_path):
    assert "mpirun" in resnet("train", "--model_dir", tmp_path, "--worker_hosts=a:1,b:1", status=2).stderr


def test_these_lists_have_every_flag_of_the_fact_sheet(shared_data):
    sheet = shared_data("../reference/tensorflow-resnet.md").read_text().split("\n## ")[1]
    rows = [line.split(" | ") for line in sheet.splitlines() if line.startswith("| ")]
    cells = [row[1] if re.match(r"\| (B,|`\w+\.py`)", row[0]) else row[0] for row in rows]
    named = {
        name for cell in cells for name in re.findall(r"(?<!=)`([a-z][\w-]*)`", re.sub(r"=`[^`]*`", "", cell))
    }
    passed = set(
        re.findall(
            r"(?:^|\s|\|)([\w-]+)(?=[=|])", " ".join([TPU, OFFICIAL, WARM_START, ESTIMATOR, *CONVERTERS])
        )
    )
    assert len(named) > 100 and named <= passed
