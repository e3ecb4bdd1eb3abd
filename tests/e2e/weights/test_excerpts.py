"""Of a model with two towers, only the images' is downloaded."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import load_file, save
from support.hub import NAME, WEIGHTS
from support.siglip import made_up_image_tower, made_up_text_tower, save_siglip

MIB = 1 << 20
TOWER = made_up_image_tower(mlp_width=40_000)
TOWER_BYTES = sum(value.nbytes for value in TOWER.values())
# A file is in the order of its tensors' sizes of element, so this one lies apart from the rest of its tower.
TOWER["vision_model.head.probe"] = TOWER["vision_model.head.probe"].astype(np.float64)
TEXT = made_up_text_tower(words=100_000)


@pytest.fixture
def digest(resnet, hub):
    def run(source=NAME, status=0, **env):
        done = resnet("info", "--pretrained", source, "--json", status=status, env=hub.env | env)
        return json.loads(done.stdout)["weights_sha256"] if status == 0 else done.stderr

    return run


@pytest.fixture
def expected(hub, digest, tmp_path):
    """The digest of the model, which the hub then serves."""
    folder = save_siglip(tmp_path / "siglip", TOWER | TEXT)
    hub.files = {path.name: path.read_bytes() for path in folder.iterdir()}
    return digest(folder)


def whole_files(hub):
    return list(hub.cache.glob(f"*/snapshots/*/{WEIGHTS}"))


def test_only_the_tower_is_downloaded_and_the_hubs_clients_do_not_see_it(hub, digest, expected):
    assert digest() == expected
    assert TOWER_BYTES < hub.sent < TOWER_BYTES + 2 * MIB
    assert len(hub.storage.requests) == 3, "the header, and the two ranges"
    assert not whole_files(hub)
    assert all(blob.stat().st_size < 1000 for blob in hub.cache.glob("*/blobs/*"))
    [excerpt] = hub.cache.glob("*/.excerpts/*.image_tower")
    np.testing.assert_equal(load_file(excerpt), TOWER)


def test_afterwards_it_is_at_hand_works_offline_and_costs_one_request(resnet, hub, digest, expected):
    assert resnet(NAME, program="tests/is_at_hand", env=hub.env).stdout == "no"
    digest()
    hub.api.requests.clear()
    assert resnet(NAME, program="tests/is_at_hand", env=hub.env).stdout == "yes"
    assert digest(HF_HUB_OFFLINE="1") == digest() == expected
    assert [method for method, *_ in hub.api.requests] == ["HEAD"]


def test_a_hub_that_never_answers_delays_a_cached_model_by_seconds(digest, expected):
    digest()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        start = time.monotonic()
        assert digest(HF_ENDPOINT=f"http://127.0.0.1:{silent.getsockname()[1]}") == expected
        assert time.monotonic() - start < 30


def test_a_new_commit_is_downloaded_only_if_its_weights_differ(hub, digest, expected):
    digest()
    hub.commit, hub.sent = "2" * 40, 0
    assert digest() == expected and hub.sent == 0
    hub.commit, hub.files[WEIGHTS] = "3" * 40, save(made_up_image_tower(seed=1) | TEXT)
    assert digest() == digest(HF_HUB_OFFLINE="1") != expected
    assert digest(f"{NAME}@{'1' * 40}", HF_HUB_OFFLINE="1") == expected


def test_a_broken_download_resumes_before_what_a_power_cut_may_have_lost(resnet, hub, digest, expected):
    hub.cut_at = len(hub.files[WEIGHTS]) - MIB
    digest(status=1)
    assert resnet(NAME, program="tests/is_at_hand", env=hub.env).stdout == "no"
    [partial] = hub.cache.glob("*/.excerpts/*.incomplete")
    partial.write_bytes(partial.read_bytes()[: -7 * MIB] + bytes(7 * MIB))
    hub.cut_at, hub.sent = None, 0
    assert digest() == expected
    assert hub.sent <= 10 * MIB < TOWER_BYTES / 2 and not partial.exists()


def test_several_processes_share_one_download(hub, digest, expected):
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: digest(), range(3))) == {expected}
    assert hub.sent < TOWER_BYTES + 2 * MIB


def test_a_server_that_ignores_ranges_gives_the_whole_file_which_then_serves(hub, digest, expected):
    hub.serves_ranges = False
    assert digest() == expected
    assert [path.read_bytes() for path in whole_files(hub)] == [hub.files[WEIGHTS]]
    hub.serves_ranges, hub.commit, hub.sent = True, "2" * 40, 0
    assert digest() == expected and hub.sent == 0
    assert not list(hub.cache.glob("*/.excerpts"))


def test_a_file_that_is_all_needed_is_downloaded_whole(hub, digest, expected):
    hub.files[WEIGHTS] = save(TOWER)
    assert digest() == expected and whole_files(hub)


def test_a_shard_of_text_alone_is_not_asked_for(resnet, hub, digest, expected):
    del hub.files[WEIGHTS]
    index = dict.fromkeys(TOWER, "images.safetensors") | dict.fromkeys(TEXT, "text.safetensors")
    hub.files[f"{WEIGHTS}.index.json"] = json.dumps({"weight_map": index}).encode()
    hub.files |= {"images.safetensors": save(TOWER), "text.safetensors": save(TEXT)}
    assert digest() == expected
    assert not any("text" in path for _, path, _ in hub.api.requests)
    assert resnet(NAME, program="tests/is_at_hand", env=hub.env).stdout == "yes"
