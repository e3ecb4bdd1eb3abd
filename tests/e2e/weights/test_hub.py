"""Weights by Hugging Face name, from a hub on loopback."""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from safetensors.numpy import save
from support.data import split_folders
from support.hub import NAME, WEIGHTS
from support.torch_files import state_dict, torch_zip
from support.torch_weights import made_up_weights, save_transformers_model, timm_config


@pytest.fixture
def info(resnet, hub, tmp_path):
    def run(name=NAME, status=0, **env):
        return resnet("info", "--pretrained", name, "--json", status=status, env=hub.env | env, cwd=tmp_path)

    return run


def test_it_downloads_once_into_the_standard_cache(info, hub, tmp_path):
    first = json.loads(info(HF_HUB_CACHE="").stdout)
    assert first["weights_sha256"] == json.loads(info(tmp_path / "served").stdout)["weights_sha256"]
    folder = hub.cache / "models--owner--tiny"
    assert (folder / "refs/main").read_text() == hub.commit
    assert (folder / "snapshots" / hub.commit / WEIGHTS).read_bytes() == hub.files[WEIGHTS]
    assert len(list((folder / "blobs").iterdir())) == 2

    hub.api.requests.clear()
    assert json.loads(info().stdout) == first
    assert [method for method, *_ in hub.api.requests] == ["HEAD"]


def test_the_token_reaches_the_hub_and_not_where_it_redirects(info, hub):
    hub.token = "hf_secret"
    assert "set HF_TOKEN" in info(status=1).stderr
    assert "hf_wrong" not in info(status=1, HF_TOKEN="hf_wrong").stderr
    info(HUGGING_FACE_HUB_TOKEN="hf_secret")
    info(HF_TOKEN="hf_secret", HUGGING_FACE_HUB_TOKEN="hf_wrong")
    assert hub.storage.requests and not any(
        "Authorization" in headers for *_, headers in hub.storage.requests
    )


def test_a_saved_login_is_used(info, hub):
    hub.token = "hf_secret"
    hub.cache.parent.mkdir()
    (hub.cache.parent / "token").write_text("hf_secret\n")
    info(status=1, HF_HUB_DISABLE_IMPLICIT_TOKEN="1")
    info()


def test_a_broken_download_resumes_in_the_next_run(info, hub):
    hub.cut_at = 50_000
    info(status=1)
    hub.cut_at = None
    hub.storage.requests.clear()
    info()
    assert [headers["Range"] for *_, headers in hub.storage.requests] == ["bytes=50000-"]


@pytest.mark.parametrize("name", [WEIGHTS, "config.json"])
def test_a_damaged_download_is_not_cached(info, hub, name):
    hub.corrupt = name
    assert "try again" in info(status=1).stderr
    assert not list(hub.cache.glob(f"*/snapshots/*/{name}"))
    hub.corrupt = None
    info()


def test_offline_it_asks_nobody(info, hub):
    assert "HF_HUB_OFFLINE" in info(status=1, HF_HUB_OFFLINE="1").stderr
    assert "TRANSFORMERS_OFFLINE" in info(status=1, TRANSFORMERS_OFFLINE="1").stderr
    assert not hub.api.requests
    online = info().stdout
    hub.api.requests.clear()
    assert info(HF_HUB_OFFLINE="TRUE").stdout == online
    assert json.loads(info(f"{NAME}@{hub.commit}").stdout) | {"path": NAME} == json.loads(online)
    assert not hub.api.requests


def test_weights_are_at_hand_on_a_path_or_once_they_are_cached(resnet, info, hub, tmp_path):
    def at_hand(source):
        hub.api.requests.clear()
        answer = resnet(source, program="tests/is_at_hand", env=hub.env).stdout
        assert not hub.api.requests
        return answer == "yes"

    assert at_hand(tmp_path / "served") and not at_hand(tmp_path / "absent") and not at_hand(NAME)
    info()
    assert at_hand(NAME) and at_hand(f"hf-hub:{NAME}") and not at_hand(f"{NAME}@{'2' * 40}")
    next(hub.cache.glob(f"*/snapshots/*/{WEIGHTS}")).unlink()
    assert not at_hand(NAME)


def test_the_cache_answers_when_the_hub_is_down(info, hub):
    online = info().stdout
    hub.stop()
    done = info()
    assert done.stdout == online and "using the cached copy" in done.stderr


def test_a_new_commit_replaces_the_old_only_once_it_is_whole(info, hub):
    info()
    hub.commit, hub.files[WEIGHTS], hub.corrupt = "2" * 40, save(made_up_weights(classes=9)), WEIGHTS
    info(status=1)
    assert json.loads(info(HF_HUB_OFFLINE="1").stdout)["classes"] == 7
    hub.corrupt = None
    info()
    assert json.loads(info(HF_HUB_OFFLINE="1").stdout)["classes"] == 9


def test_several_processes_share_one_download(info, hub):
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda _: info().stdout, range(3)))) == 1
    assert len(hub.storage.requests) == 1


def test_it_goes_through_a_proxy(info, hub):
    info(status=1, no_proxy="", NO_PROXY="", http_proxy=hub.api.url, HF_ENDPOINT=hub.storage.url)
    assert hub.api.requests[0][1] == f"{hub.storage.url}/{NAME}/resolve/main/config.json"


def test_a_variant_is_refused_before_its_weights_are_fetched(info, hub):
    hub.files["config.json"] = json.dumps(timm_config("resnet50_gn")).encode()
    assert "'resnet50_gn' is not implemented" in info(status=1).stderr
    assert not hub.storage.requests


def test_a_model_without_safetensors_gives_its_pickle(info, hub, tmp_path):
    del hub.files[WEIGHTS]
    hub.files["pytorch_model.bin"] = torch_zip(state_dict(made_up_weights()))
    fetched = json.loads(info().stdout)
    assert fetched["weights_sha256"] == json.loads(info(tmp_path / "served").stdout)["weights_sha256"]
    assert json.loads(info(HF_HUB_OFFLINE="1").stdout) == fetched


def test_what_is_missing_is_named(info, hub):
    assert "does not exist" in info("owner/other", status=1).stderr
    assert "no revision 'v2'" in info(NAME + "@v2", status=1).stderr
    del hub.files[WEIGHTS]
    assert "has no model.safetensors" in info(status=1).stderr


def test_a_mistyped_path_is_not_sent_to_the_hub(info, hub):
    for source in ("run/model.safetensors", "./run", "../run", "/run-missing", "a/b/c", "resnet18"):
        assert "no such file or folder" in info(source, status=1).stderr
    assert not hub.api.requests


def test_a_name_inside_a_folder_that_exists_is_a_path_unless_it_says_otherwise(info, hub, tmp_path):
    (tmp_path / "owner").mkdir()
    for source in ("owner/exp1", "owner/exp1@best", NAME):
        assert f"hf-hub:{source}" in info(source, status=1).stderr
    assert not hub.api.requests
    fetched = info(f"hf-hub:{NAME}").stdout
    assert info().stdout == fetched


def test_a_commit_that_is_a_path_is_refused(info, hub):
    hub.commit = "../../../elsewhere"
    assert "without a commit and a checksum" in info(status=1).stderr
    assert not hub.cache.exists()


def test_a_run_records_the_commit_that_it_began_from(resnet, info, hub, tmp_path):
    pinned = f"{NAME}@{hub.commit}"
    assert json.loads(info().stdout)["hub_source"] == pinned
    assert json.loads(info(tmp_path / "served").stdout)["hub_source"] is None

    run = ["--model_dir", tmp_path / "run"]
    plan = ["--data_dir", split_folders(tmp_path / "data"), "--train_steps", 4, "--batch_size", 8]
    resnet("train", "--pretrained", NAME, *run, *plan, "--max_train_steps", 2, env=hub.env)
    hub.commit = "2" * 40
    assert "Resuming from step 2" in resnet("train", *run, env=hub.env).stderr
    assert json.loads(resnet("info", *run, "--json").stdout)["hub_source"] == pinned
    assert pinned in resnet("info", *run).stdout


def test_a_revision_may_be_a_pull_request(info, hub):
    online = info(f"{NAME}@refs/pr/1").stdout
    assert (hub.cache / "models--owner--tiny/refs/refs/pr/1").read_text() == hub.commit
    assert info(f"{NAME}@refs/pr/1", HF_HUB_OFFLINE="1").stdout == online
    assert "no such file or folder" in info(f"{NAME}@refs/../main", status=1).stderr


def test_a_redirect_on_the_same_host_may_describe_the_file(info, hub):
    hub.storage_url = hub.api.url
    assert json.loads(info().stdout)["classes"] == 7


def test_a_rate_limit_is_waited_out_unless_the_cache_can_answer(info, hub):
    hub.limited_until = time.monotonic() + 4
    first = info()
    assert "as the server asks" in first.stderr

    hub.limited_until = time.monotonic() + 300
    hub.api.requests.clear()
    assert info().stdout == first.stdout and len(hub.api.requests) == 1


def test_a_read_only_cache_gives_what_it_has(resnet, info, hub, tmp_path):
    def read_only(status=0):
        for folder in [hub.cache, *filter(os.path.isdir, hub.cache.rglob("*"))]:
            folder.chmod(0o555)
        # Without this capability, root obeys permissions too.
        prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
        done = resnet("info", "--pretrained", NAME, "--json", env=hub.env, prefix=prefix, status=status)
        for folder in [hub.cache, *filter(os.path.isdir, hub.cache.rglob("*"))]:
            folder.chmod(0o755)
        return done

    hub.cache.mkdir(parents=True)
    assert "set HF_HUB_CACHE" in read_only(status=1).stderr

    del hub.files[WEIGHTS]
    hub.files["pytorch_model.bin"] = torch_zip(state_dict(made_up_weights()))
    fetched = info().stdout
    for notes in (".no_exist", "refs"):
        shutil.rmtree(hub.cache / "models--owner--tiny" / notes)
    assert read_only().stdout == fetched

    info()
    hub.commit = "2" * 40
    done = read_only()
    assert done.stdout == fetched and "using the cached copy" in done.stderr


def test_offline_a_cache_need_not_know_of_files_that_few_models_have(info, hub, tmp_path):
    folder = save_transformers_model(tmp_path / "m", made_up_weights())
    hub.files = {path.name: path.read_bytes() for path in folder.iterdir()}
    online = info().stdout
    shutil.rmtree(hub.cache / "models--owner--tiny/.no_exist")
    assert info(HF_HUB_OFFLINE="1").stdout == online
