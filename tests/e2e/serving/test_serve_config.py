"""TensorFlow Serving's flags and files of settings."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.data import COLOURS, TINY, encoded, photo, result, write
from support.serving import b64, publish

PHOTO = encoded(photo(COLOURS["blue"], 0))


def model(name, base, policy="latest {}", **labels):
    entries = "".join(f'version_labels {{ key: "{key}" value: {value} }} ' for key, value in labels.items())
    return f'config {{ name: "{name}" base_path: "{base}" model_version_policy {{ {policy} }} {entries}}}'


def configure(path, *models):
    write(path.with_suffix(".new"), f"model_config_list {{ {' '.join(models)} }}".encode()).rename(path)
    return path


def follow(config):
    polls = ["--model_config_file_poll_wait_seconds", 0.02, "--file_system_poll_wait_seconds", 0.02]
    return ["--model_config_file", config, *polls]


@pytest.fixture
def base(exported, tmp_path):
    """Versions 1 to 3."""
    for version in (1, 2, 3):
        publish(next(exported.glob("export/*")), tmp_path / "base", version)
    return tmp_path / "base"


def test_the_shared_case(serve, shared_data, exported):
    folder = shared_data("cases/serve_model_config_file")
    case = json.loads((folder / "expected.json").read_text())
    flags = [word.replace("models.config", str(folder / "models.config")) for word in case["args"]]
    server = serve(*flags, base=None, cwd=exported)
    assert server.request(f"/v1/models/{case['model_name']}:predict", PHOTO)[1]["labels"][0] == "blue"


def test_models_policies_and_labels(serve, base, tmp_path):
    models = [
        model("a", base, "latest { num_versions: 2 }", stable=2),
        model("b", base, "specific { versions: 1 }"),
    ]
    config = configure(tmp_path / "models.config", *models)
    config.write_text(config.read_text().replace(" config", "\r\nconfig"), "utf-16")  # as PowerShell saves it
    server = serve("--model_config_file", config)
    assert "--model_base_path has no effect" in server.messages and "--host 0.0.0.0" in server.messages
    for route, version in [("a", "3"), ("a/versions/2", "2"), ("a/labels/stable", "2"), ("b", "1")]:
        assert server.request(f"/v1/models/{route}:predict", PHOTO)[1]["version"] == version
        assert server.request(f"/v1/models/{route}/metadata")[1]["model_spec"]["version"] == version
    for route, status in [("a/versions/1", 404), ("b/labels/stable", 400), ("default", 404)]:
        assert server.request(f"/v1/models/{route}:predict", PHOTO)[0] == status
    assert server.states("a") == {3: "AVAILABLE", 2: "AVAILABLE"}
    assert server.states("a/labels/stable") == {2: "AVAILABLE"}


def test_a_bad_configuration_leaves_the_old_one_serving(serve, base, tmp_path):
    config = configure(tmp_path / "models.config", model("a", base))
    server, older = serve(*follow(config), base=None), model("a", base, "specific { versions: 1 }")
    for models, cause in [
        ([older, "config {"], "line 1"),
        ([], "lists no model"),
        ([older, older], "twice"),
        ([older, model("b", tmp_path / "later")], "no such folder"),
        ([model("a", base, "specific { versions: 1 }", stable=2)], "which is not served"),
    ]:
        configure(config, *models)
        server.wait_until(lambda cause=cause: cause in server.messages)
        assert server.request("/v1/models/a:predict", PHOTO)[1]["version"] == "3"
    assert server.messages.count("The configuration stays as it was") == 5
    configure(config, model("b", tmp_path / "later"))
    publish(base / "1", tmp_path / "later", 7)
    server.wait_until(lambda: server.request("/v1/models/b:predict", PHOTO)[0] == 200)
    assert server.request("/v1/models/a")[0] == 404


def test_a_label_may_wait_for_its_version(serve, base, tmp_path):
    config = configure(tmp_path / "models.config", model("a", base, canary=4))
    server = serve(*follow(config), "--allow_version_labels_for_unavailable_models", base=None)
    assert server.request("/v1/models/a/labels/canary:predict", PHOTO)[0] == 404
    publish(base / "1", base, 4)
    server.wait_until(lambda: server.request("/v1/models/a/labels/canary:predict", PHOTO)[0] == 200)


def test_a_batch_waits_to_fill_until_the_request_times_out(serve, tmp_path):
    text = (
        b"max_batch_size { value: 4 } batch_timeout_micros { value: 60000000 } num_batch_threads { value: 8 }"
    )
    batching = ["--enable_batching", "--batching_parameters_file", write(tmp_path / "batching", text)]
    server = serve(*batching, "--tensorflow_intra_op_parallelism=1")
    assert "num_batch_threads has no effect" in server.messages and "1 thread)" in server.messages
    with ThreadPoolExecutor(8) as clients:
        assert {status for status, _ in clients.map(server.predict, [PHOTO] * 8)} == {200}
    assert server.metric("batches_total") == 2
    hasty = serve(*batching, "--rest_api_timeout_in_ms=50")
    assert [hasty.predict({"instances": [b64(PHOTO)] * 3})[0] for _ in range(2)] == [504, 504]
    assert hasty.metric("images_total") == 0


def test_cors_is_off_unless_asked_for(serve, tmp_path):
    def allowed_origin(server, method):
        connection = server.connect()
        connection.request(method, "/v1/models/default:predict")
        reply = connection.getresponse()
        return reply.status, reply.headers["Access-Control-Allow-Origin"]

    assert allowed_origin(serve(), "OPTIONS") == (400, None)
    server = serve(
        "--rest_api_enable_cors_support=true", "--token_file", write(tmp_path / "token", b"s3cret")
    )
    assert [allowed_origin(server, method) for method in ("OPTIONS", "POST")] == [(200, "*"), (401, "*")]


def test_monitoring(serve, tmp_path):
    config = write(tmp_path / "monitoring", b'prometheus_config { enable: true, path: "/stats" }')
    server = serve("--monitoring_config_file", config)
    server.predict(PHOTO)
    assert (
        ':tensorflow:serving:request_count{model_name="default",status="OK"} 1\n'
        in server.request("/stats")[1]
    )
    write(config, b"prometheus_config { enable: false }")
    assert serve("--monitoring_config_file", config).request("/metrics")[0] == 404


def test_each_other_flag_says_why_it_does_nothing_or_is_refused_by_name(resnet, serve):
    numbers = """rest_api_num_threads grpc_max_threads tensorflow_inter_op_parallelism num_load_threads
        num_unload_threads max_num_load_retries load_retry_interval_micros num_request_iterations_for_warmup
        num_tflite_pools num_tflite_interpreters_per_pool per_process_gpu_memory_fraction"""
    texts = "thread_pool_factory_config_file tensorflow_session_config_file saved_model_tags mixed_precision"
    switches = """enable_model_warmup enable_per_model_batching_parameters flush_filesystem_caches
        remove_unused_fields_from_bundle_metagraph enable_signature_method_name_check prefer_tflite_model
        xla_cpu_compilation_enabled xla_gpu_compilation_enabled skip_initialize_tpu enable_profiler"""
    flags = [f"--{name}=1" for name in f"{numbers} {texts}".split()] + [
        f"--{name}" for name in switches.split()
    ]
    server = serve(*flags, "--use_alts_credentials=false")
    assert [flag for flag in flags if f"{flag.split('=')[0]} has no effect: " not in server.messages] == []
    for flag in ("--platform_config_file=x", "--use_alts_credentials=true"):
        assert f"{flag.split('=')[0]}: " in resnet("serve", "--model_base_path=x", flag, status=2).stderr
    assert resnet("serve", "--version").stdout == resnet("--version").stdout


def test_two_models_under_load_through_100_swaps_and_20_configurations(resnet, serve, exported, tmp_path):
    run = [
        "--data_dir",
        exported / "data",
        "--model_dir",
        tmp_path / "run",
        "--export_dir",
        tmp_path / "export",
    ]
    resnet("train", *run, *TINY, "--width", 2, "--train_steps", 5)
    sources = {"a": next(exported.glob("export/*")), "b": next(tmp_path.glob("export/*"))}
    predict = ["predict", "--json", write(tmp_path / "photo.jpg", PHOTO), "--model_dir"]
    expected = {name: result(resnet(*predict, source))["probabilities"] for name, source in sources.items()}
    assert expected["a"] != pytest.approx(expected["b"], abs=1e-3)
    for name, source in sources.items():
        publish(source, tmp_path / name, 0)
    publish(sources["a"], tmp_path / "third", 1)

    def reconfigure(turn):
        """The policies change, and a third model comes and goes."""
        policy = f"latest {{ num_versions: {1 + turn % 2} }}"
        third = [model("c", tmp_path / "third")] * (turn % 2)
        return configure(
            tmp_path / "models.config", *(model(name, tmp_path / name, policy) for name in "ab"), *third
        )

    server = serve(*follow(reconfigure(0)), base=None)
    stop, tickets, seen, memory = threading.Event(), itertools.count(), set(), []

    def client(name):
        connection = server.connect()
        while not stop.is_set():
            status, reply = server.request(f"/v1/models/{name}:predict", PHOTO, connection=connection)
            assert status == 200 and reply["probabilities"] == pytest.approx(expected[name], abs=1e-5)
            seen.add((name, int(reply["version"])))
            next(tickets)

    def settled_memory():
        images = server.metric("images_total")
        server.wait_until(lambda: server.metric("images_total") > images + 300)
        return server.resident_bytes()

    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(client, name) for name in "ab" * 4]
        try:
            for swap in range(1, 101):
                name = "ab"[swap % 2]
                publish(sources[name], tmp_path / name, swap)
                server.wait_until(
                    lambda key=(name, swap): key in seen or any(each.done() for each in clients)
                )
                if swap % 5 == 0:
                    reconfigure(turn := swap // 5)
                    server.wait_until(
                        lambda turn=turn: server.request("/v1/models/c")[0] == (404, 200)[turn % 2]
                    )
                if swap in (10, 100):
                    memory.append(settled_memory())
        finally:
            stop.set()
    for each in clients:
        each.result()
    print(f"{next(tickets)} requests; MiB after 10 and 100 swaps: {[size >> 20 for size in memory]}")
    assert memory[1] <= 1.1 * memory[0]
    assert len(server.states("a")) <= 11
