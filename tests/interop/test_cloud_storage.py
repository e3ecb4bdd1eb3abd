"""gs:// paths, on an emulator behind a proxy that injects faults."""

import base64
import json
import signal
import subprocess

import numpy as np
import pytest
from PIL import Image
from support.containers import tar_bytes, zip_bytes
from support.data import TINY, encoded, list_rows, record, result, split_folders, write
from support.pictures import as_twelve_bits, stripe_folders
from support.serving import b64
from support.storage import BUCKET, FAULTS, Tokens, wait_for

GS = f"gs://{BUCKET}"
RUN = ["--json", *TINY, "--train_steps", 12, "--steps_per_eval", 4]


@pytest.fixture
def shards(resnet, tmp_path):
    photos = split_folders(tmp_path / "photos")
    resnet("convert", "--data_dir", photos, "--output_dir", tmp_path / "shards", "--train_shards", 6)
    return tmp_path / "shards"


def test_train_resume_export_and_serve_through_faults(resnet, storage, shards, serve, weights, tmp_path):
    local = result(resnet("train", *RUN, "--data_dir", shards, "--model_dir", tmp_path / "run"))
    storage.fault_share = 0.1
    resnet("convert", "--data_dir", tmp_path / "photos", "--output_dir", f"{GS}/shards", "--train_shards", 6)
    for shard in shards.glob("*-of-*"):
        assert storage.get(f"shards/{shard.name}") == shard.read_bytes()
    flags = ["--data_dir", f"{GS}/shards", "--model_dir", f"{GS}/my run"]
    resnet("train", *RUN, *flags, "--max_train_steps", 6)
    done = resnet(
        "train", *RUN, *flags, "--export_dir", f"{GS}/export", "--cache_dir", tmp_path / "new machine"
    )
    assert "Resuming from step 6" in done.stderr
    assert weights(f"{GS}/my run") == weights(f"{GS}/export") == weights(tmp_path / "run")
    assert result(resnet("eval", "--json", "--model_dir", f"{GS}/my run"))["top1"] == local["top1"]
    assert {"settings.yaml", "report.html", "results.tsv"} <= set(storage.names("my run/"))
    assert any(name.endswith("/saved_model.pb") for name in storage.names("export/"))

    server = serve(base=f"{GS}/export")
    photo = tmp_path / "photos/val/red/100.jpg"
    expected = result(resnet("predict", "--json", "--model_dir", tmp_path / "run", photo))["probabilities"][0]
    assert max(
        server.predict({"instances": [b64(photo.read_bytes())]})[1]["predictions"][0]["probabilities"]
    ) == pytest.approx(expected)
    newer = result(resnet("export", "--json", "--model_dir", f"{GS}/my run", "--export_dir", f"{GS}/export"))
    server.wait_until(lambda: server.states().get(int(newer["path"].rsplit("/")[-1])) == "AVAILABLE")
    assert all(storage.seen[fault] for fault in FAULTS), storage.seen


def test_a_poll_for_versions_is_one_listing_and_one_look_up(storage, exported, serve):
    storage.put_folder("polled/7", next(exported.glob("export/*")))
    serve("--file_system_poll_wait_seconds", 0.02, base=f"{GS}/polled")
    storage.seen.clear()
    wait_for(lambda: storage.seen["other requests"] >= 20)
    with storage.lock:
        assert abs(storage.seen["listings"] - storage.seen["other requests"]) <= 1
        assert storage.seen["looked-up folders"] == 0


def test_folders_lists_weights_and_photos_may_be_remote(resnet, storage, exported, weights, tmp_path):
    photos = split_folders(tmp_path / "photos")
    remote = storage.put_folder("photos", photos)
    pretrained = storage.put_folder("pretrained", exported / "export")
    for name, folder in (("train", "train"), ("validation", "val")):
        rows = "".join(f"{remote}/{path},{label}\n" for path, label in list_rows(photos / folder, photos))
        storage.put(f"lists/{name}.csv", rows.encode())
    flags = ["--fine_tune", "--train_steps", 5, "--model_dir"]
    resnet("train", "--data_dir", photos, "--pretrained", exported / "export", *flags, tmp_path / "local")
    resnet("train", "--data_dir", remote, "--pretrained", pretrained, *flags, tmp_path / "remote")
    assert weights(tmp_path / "remote") == weights(tmp_path / "local")
    counts = result(resnet("check", "--json", "--data_dir", f"{GS}/lists"))
    assert (counts["train"], counts["validation"]) == (24, 9)
    assert (
        len(resnet("predict", "--json", "--model_dir", pretrained, f"{remote}/val").stdout.splitlines()) == 9
    )


def test_a_large_checkpoint_goes_up_in_chunks_through_faults(resnet, storage, shards, weights, tmp_path):
    flags = ["--data_dir", shards, "--resnet_size", 18, "--width", 0.5, "--train_steps", 1, "--mode", "train"]
    resnet("train", *flags, "--model_dir", tmp_path / "run")
    storage.fault_share = 0.3
    resnet("train", *flags, "--model_dir", f"{GS}/run")
    assert storage.seen["partial chunks"] >= 2
    assert weights(f"{GS}/run") == weights(tmp_path / "run")


def test_data_larger_than_the_cache_is_shuffled_in_windows_and_resumes_exactly(
    resnet, storage, weights, tmp_path
):
    chance, total = np.random.default_rng(0), 0
    for shard in range(200):
        images = [Image.fromarray(chance.integers(0, 256, (16, 16, 3), np.uint8)) for _ in range(4)]
        content = b"".join(record(encoded(image), index % 2) for index, image in enumerate(images))
        write(tmp_path / f"data/train-{shard:05}-of-00200", content)
        total += len(content)
    flags = [
        "--json",
        *TINY,
        "--train_epochs",
        1,
        "--validation_fraction",
        0,
        "--cache_gib",
        total / 2 / 2**30,
    ]
    remote = ["--data_dir", storage.put_folder("data", tmp_path / "data"), "--model_dir", f"{GS}/run"]
    first = resnet("train", *flags, *remote, "--max_train_steps", 90)
    window = first.stderr.split("shuffled in windows of ")[1].split()[0]
    assert sum(path.stat().st_size for path in (tmp_path / "cache/pieces").iterdir()) <= total / 2
    before = storage.seen["shard bytes"]
    remote += ["--cache_dir", tmp_path / "new machine"]
    resnet("train", *flags, *remote, "--max_train_steps", 90)
    assert storage.seen["shard bytes"] - before < total / 10  # since the index is in the run's folder
    resnet("train", *flags, *remote)
    local = ["--data_dir", tmp_path / "data", "--model_dir", tmp_path / "run", "--shuffle_window", window]
    resnet("train", *flags, *local)
    assert weights(f"{GS}/run") == weights(tmp_path / "run")


def test_the_lease_keeps_out_a_second_trainer_and_passes_to_a_restart(resnet, storage, start, shards):
    flags = ["train", "--data_dir", shards, "--model_dir", f"{GS}/run", *TINY, "--train_steps", 10**6]
    first = start(*flags, "--save_checkpoints_secs", 1)
    wait_for(lambda: storage.names("run/model-"))
    assert "another trainer is using it" in resnet(*flags, status=1).stderr
    first.kill()
    assert "already reached" in resnet(*flags, "--max_train_steps", 1).stderr


def test_a_trainer_that_lost_its_lease_writes_no_more(storage, start, shards):
    flags = ["train", "--data_dir", shards, "--model_dir", f"{GS}/run", *TINY, "--train_steps", 10**6]
    trainer = start(*flags, "--save_checkpoints_secs", 1)
    wait_for(lambda: storage.names("run/model-"))
    [lease] = [name for name in storage.names("run/") if "lock" in name]
    storage.put(f"run/{lease}", b"another trainer\n")
    assert "taken over" in trainer.communicate(timeout=120)[1]
    assert (trainer.returncode, storage.get(f"run/{lease}")) == (1, b"another trainer\n")


def test_two_ranks_are_pre_empted_and_resume(resnet, storage, mpirun, shards, weights, tmp_path):
    flags = ["train", *TINY, "--train_steps", 1500, "--steps_per_eval", 1500, "--save_checkpoints_steps", 200]
    mpirun(2, *flags, "--data_dir", shards, "--model_dir", tmp_path / "run").finish()
    flags += ["--data_dir", storage.put_folder("shards", shards)]
    job = mpirun(2, *flags, env={"AIP_MODEL_DIR": f"{GS}/run/"})
    wait_for(lambda: storage.names("run/model-"))
    subprocess.run(["kill", *map(str, job.pids().values())], check=True)
    assert "and saved" in job.finish(128 + signal.SIGTERM).stderr
    assert "Resuming" in mpirun(2, *flags, "--job-dir", f"{GS}/run").finish().stderr
    assert weights(f"{GS}/run") == weights(tmp_path / "run")


@pytest.fixture
def tokens(storage):
    storage.put("list/train.csv", b"a.jpg,a\n")
    storage.tokens = Tokens()
    yield storage.tokens
    storage.tokens.stop()


@pytest.fixture
def info(resnet, storage, exported):
    model = storage.put_folder("model", exported / "export")

    def run(status=0, **env):
        done = resnet("info", "--model_dir", model, env=env, status=status)
        assert "secret" not in done.stdout + done.stderr
        return done

    return run


def test_a_service_accounts_key_signs_its_request(info, tokens, certificate, tmp_path):
    url = f"http://{tokens.address}/token"
    key = {"type": "service_account", "client_email": "a@example.com", "token_uri": url}
    key["private_key"] = certificate[3].read_text()
    info(GOOGLE_APPLICATION_CREDENTIALS=str(write(tmp_path / "key.json", json.dumps(key).encode())))
    [(_, _, form)] = tokens.requests
    assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    header, claims, signature = (
        base64.urlsafe_b64decode(part + "==") for part in form["assertion"].split(".")
    )
    claims = json.loads(claims)
    assert (json.loads(header)["alg"], claims["iss"], claims["aud"]) == ("RS256", "a@example.com", url)
    assert claims["exp"] - claims["iat"] == 3600
    verify = [
        "openssl",
        "dgst",
        "-sha256",
        "-prverify",
        certificate[3],
        "-signature",
        write(tmp_path / "s", signature),
    ]
    subprocess.run(verify, input=form["assertion"].rsplit(".", 1)[0].encode(), check=True)


def test_a_users_login_is_found_where_gcloud_leaves_it(info, tokens, tmp_path):
    secrets = {"client_id": "id", "client_secret": "secret&=+", "refresh_token": "1//secret"}
    login = {"type": "authorized_user", "token_uri": f"http://{tokens.address}/token", **secrets}
    path = write(tmp_path / "application_default_credentials.json", json.dumps(login).encode())
    info(CLOUDSDK_CONFIG=str(tmp_path))
    assert tokens.requests[0][2] == {"grant_type": "refresh_token", **secrets}
    tokens.refusal = "invalid_grant"
    assert f"{path}: gives no access token (invalid_grant)" in info(1, CLOUDSDK_CONFIG=str(tmp_path)).stderr
    path.write_text(json.dumps(login)[:-5])
    assert f"{path}: holds neither" in info(1, CLOUDSDK_CONFIG=str(tmp_path)).stderr


def test_the_metadata_servers_token_is_renewed_before_it_expires(resnet, storage, tokens, shards):
    tokens.life, storage.delay = 4, 0.05
    flags = ["--data_dir", storage.put_folder("shards", shards), "--model_dir", f"{GS}/run"]
    resnet("train", *RUN, *flags, env={"GCE_METADATA_HOST": tokens.address})
    assert len(tokens.requests) > 1 and not storage.seen["expired"]
    path, headers, _ = tokens.requests[0]
    assert path == "/computeMetadata/v1/instance/service-accounts/default/token"
    assert headers["Metadata-Flavor"] == "Google"


def test_a_private_bucket_without_credentials_says_how_to_get_them(info, tokens):
    assert "gcloud auth application-default login" in info(1).stderr
    assert not tokens.requests


def test_archives_and_webdataset_shards_may_be_remote(resnet, storage, tmp_path):
    photos = split_folders(tmp_path / "photos")
    files = {path: (photos / path).read_bytes() for path, _ in list_rows(photos / "train", photos)}
    storage.put("photos.zip", zip_bytes(files))
    labels = {path.replace(".jpg", ".cls"): path.split("/")[1].encode() for path in files}
    storage.put("tars/train-000.tar", tar_bytes({**labels, **files}))
    for data in ("photos.zip", "tars"):
        found = result(resnet("check", "--json", "--validation_fraction", 0, "--data_dir", f"{GS}/{data}"))
        assert (found["train"], found["classes"]) == (24, ["blue", "green", "red"])


def test_the_range_of_remote_images_is_adopted(resnet, storage, tmp_path):
    remote = storage.put_folder("scans", stripe_folders(tmp_path / "scans", as_twelve_bits))
    done = resnet("train", *RUN, "--data_dir", remote, "--model_dir", tmp_path / "run")
    assert "--pixel_range is 4095" in done.stderr
