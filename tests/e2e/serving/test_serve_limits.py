"""The server's limits, and how it behaves under load, through swaps and when it is stopped."""

import gzip
import itertools
import os
import resource
import select
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.data import COLOURS, TINY, encoded, photo, result
from support.serving import b64, publish, with_descriptors

PHOTO = encoded(photo(COLOURS["blue"], 0))
POST = b"POST /v1/models/default:predict HTTP/1.1\r\nHost: test\r\n"


def reply_to(server, *pieces):
    """All that the server sends before it closes the connection."""
    with server.socket() as client:
        for piece in pieces:
            client.sendall(piece)
        return client.makefile("rb").read().decode()


def begun_request(server, held_back=10):
    """A connection on which the server has the headers of a request, and waits for the last of its body."""
    client = server.socket()
    client.sendall(POST + b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(PHOTO))
    assert client.recv(25) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(PHOTO[:-held_back])
    return client


def first_to_answer(sockets):
    return select.select(sockets, [], [], 60)[0][0]


def test_the_default_limit_on_bodies_holds_before_they_are_read_and_when_chunked(serve):
    server = serve()
    assert reply_to(server, POST + b"Content-Length: %d\r\n\r\n" % (2**26 + 1)).startswith("HTTP/1.1 413")
    chunk = b"100000\r\n" + bytes(2**20) + b"\r\n"
    assert "--max_body_bytes" in reply_to(server, POST + b"Transfer-Encoding: chunked\r\n\r\n", *[chunk] * 65)
    assert server.predict(PHOTO + bytes(2**26 - len(PHOTO)))[0] == 200


def test_each_limit_names_its_flag(serve):
    limits = [
        "--max_header_bytes",
        500,
        "--max_json_depth",
        4,
        "--max_instances",
        2,
        "--max_pixels_in_flight",
        500,
    ]
    server = serve(*limits)
    for body, headers, status, flag in [
        (PHOTO, {"Cookie": "x" * 600}, 431, "--max_header_bytes"),
        (b'{"other": ' + b"[" * 10**6, {}, 400, "--max_json_depth"),
        ({"instances": [b64(PHOTO)] * 3}, {}, 400, "--max_instances"),
        (encoded(photo(COLOURS["red"], 0, (30, 20))), {}, 400, "--max_pixels_in_flight"),
    ]:
        got, reply = server.predict(body, headers=headers)
        assert got == status and flag in reply["error"]
    assert "431" in reply_to(server, POST + b"Transfer-Encoding: chunked\r\n\r\n1;" + b"x" * 600)
    assert server.predict({"instances": [b64(PHOTO)] * 2})[0] == 200


def test_malformed_and_pipelined_requests(serve):
    server = serve()
    for request in (
        b"\x16\x03\x01 hello\r\n\r\n",
        POST + b"Content-Length: -1\r\n\r\n",
        POST + b"Transfer-Encoding: gzip\r\n\r\n",
    ):
        assert reply_to(server, request).startswith("HTTP/1.1 400")
    replies = reply_to(server, b"HEAD /healthz HTTP/1.1\r\n\r\nGET /healthz HTTP/1.0\r\n\r\n")
    assert (replies.count("200 OK"), replies.count('"ok"')) == (2, 1)


def test_slow_and_idle_clients_are_let_go(serve):
    server = serve("--request_timeout", 0.2)
    assert reply_to(server, POST).startswith("HTTP/1.1 408")
    assert reply_to(server, POST + b"Content-Length: 9\r\n\r\nshort").startswith("HTTP/1.1 408")
    assert reply_to(serve("--idle_timeout", 0.2)) == ""


def test_at_the_limit_of_connections_idle_ones_give_way_and_busy_ones_do_not(serve):
    server = serve("--max_connections", 2)
    idle = [server.connect(), server.connect()]
    assert [server.request("/healthz", connection=each)[0] for each in idle] == [200, 200]
    server.wait_until(lambda: server.predict(PHOTO)[0] == 200)
    assert first_to_answer([each.sock for each in idle]).recv(1) == b""
    server = serve("--max_connections", 2)
    with begun_request(server), begun_request(server):
        assert server.predict(PHOTO)[0] == 503


def test_thousands_of_idle_connections_take_little_memory_and_no_thread(serve):
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    count = min(10_000, hard_limit // 2)
    server = serve("--max_connections", count + 10, "--threads", 1)
    assert server.predict(PHOTO)[0] == 200
    before, idle = server.resident_bytes(), [server.connect() for _ in range(count)]
    for number, each in enumerate(idle):
        server.request("/healthz", connection=each) if number % 2 else each.connect()
    assert server.predict(PHOTO)[0] == 200
    print(f"{count} connections take {(server.resident_bytes() - before) / 2**20:.1f} MiB")
    assert server.resident_bytes() - before < count * 10_000
    assert len(os.listdir(f"/proc/{server.process.pid}/task")) < 100
    for each in idle:
        assert server.request("/healthz", connection=each)[0] == 200
        each.close()


def test_readers_that_stall_stay_within_the_budget_and_are_let_go(resnet, serve, tmp_path):
    classes, budget = 10_000, 64 << 20
    run = ["--model_dir", tmp_path / "run"]
    data = ["--use_synthetic_data", f"--num_label_classes={classes}", "--image_size=32"]
    resnet("train", *run, *TINY, *data, "--train_steps=1")
    limits = ["--max_body_bytes", 1 << 20, "--max_buffered_bytes", budget]
    server = serve(*run, *limits, "--request_timeout", 5, base=None)
    part = b'--edge\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\n' + PHOTO + b"\r\n"
    path, form = (
        f"/v1/models/default:predict?top_k={classes}",
        {"Content-Type": "multipart/form-data; boundary=edge"},
    )
    body = part * 48 + b"--edge--"
    before, stalled = server.peak_bytes(), [server.connect() for _ in range(12)]
    statuses = []
    for each in stalled:
        each.request("POST", path, body, form)
        statuses.append(each.sock.recv(12, socket.MSG_PEEK)[-3:])
    assert set(statuses) == {b"200", b"429"}
    assert server.peak_bytes() - before < budget + (16 << 20)
    assert server.request("/healthz")[0] == server.predict(PHOTO)[0] == 200
    server.wait_until(lambda: server.request(path, body, form)[0] == 200)
    status, reply = server.request(path, part * 256 + b"--edge--", form)
    assert (status, "--max_buffered_bytes" in reply["error"]) in [(400, True), (429, True)]


def test_bodies_in_hand_are_bounded(serve):
    server = serve("--max_body_bytes", len(PHOTO), "--max_buffered_bytes", len(PHOTO) * 3 // 2)
    with begun_request(server) as first, begun_request(server) as second:
        assert first_to_answer([first, second]).recv(12) == b"HTTP/1.1 429"
    server.wait_until(lambda: server.predict(PHOTO)[0] == 200)


def test_a_full_queue_answers_429_and_waiting_images_share_batches(serve):
    server, statuses = serve("--max_queue", 8), set()
    large = b64(encoded(photo(COLOURS["red"], 0, (600, 500))))

    def more():
        with ThreadPoolExecutor(8) as clients:
            statuses.update(clients.map(lambda _: server.predict({"instances": [large] * 8})[0], range(8)))
        return 429 in statuses

    server.wait_until(more)
    assert statuses == {200, 429}
    assert server.metric("images_total") == 4 * server.metric("batches_total")


def test_sigterm_answers_the_requests_in_hand(serve):
    server = serve()
    with server.socket() as idle, begun_request(server) as client:
        server.process.terminate()
        assert idle.recv(1) == b""
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", server.rest_port))
        client.sendall(PHOTO[-10:])
        reply = client.makefile("rb").read().decode()
    assert reply.startswith("HTTP/1.1 200") and "Connection: close" in reply and '["blue"' in reply
    assert server.process.wait() == 0


def test_idle_connections_lock_nobody_out_under_a_low_limit_on_descriptors(serve, exported, tmp_path):
    [source], base = exported.glob("export/*"), tmp_path / "base"
    publish(source, base, 1)
    server = serve("--file_system_poll_wait_seconds", 0.001, base=base, preexec_fn=with_descriptors(64))
    assert "lowers --max_connections" in server.messages
    # They arrive in one burst, and on one core, so that accepting can outrun closing.
    server.process.send_signal(signal.SIGSTOP)
    for thread in os.listdir(f"/proc/{server.process.pid}/task"):
        os.sched_setaffinity(int(thread), {min(os.sched_getaffinity(0))})
    ports = [server.rest_port, server.grpc_port] * 300
    idle = [socket.create_connection(("127.0.0.1", port)) for port in ports]
    server.process.send_signal(signal.SIGCONT)
    assert server.predict(PHOTO)[0] == 200
    publish(source, base, 2)
    server.wait_until(lambda: server.predict(PHOTO)[1]["version"] == "2")
    assert "Too many open files" not in server.messages
    for each in idle:
        each.close()


def test_compressed_and_multipart_bodies_past_the_limit_take_no_memory(serve):
    server = serve("--max_body_bytes", 8 << 20, "--threads", 1)
    before = server.peak_bytes()
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (400 << 20, 400 << 20))
    four_gib = gzip.compress(bytes(1 << 24)) * 256
    form = {"Content-Type": "multipart/form-data; boundary=edge"}
    part = b'--edge\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\n\r\n'
    for body, headers, status, flag in [
        (four_gib, {"Content-Encoding": "gzip"}, 413, "--max_body_bytes"),
        (four_gib, {"Content-Encoding": "gzip"} | form, 413, "--max_body_bytes"),
        (part * 100_000 + b"--edge--", form, 400, "--max_instances"),
        (part + bytes(9 << 20), form, 413, "--max_body_bytes"),
    ]:
        got, reply = server.predict(body, headers=headers)
        assert got == status and flag in reply["error"]
    assert server.peak_bytes() - before < 32 << 20
    assert server.predict(PHOTO)[0] == 200


def test_the_ports_are_open_while_the_models_load(serve, exported, tmp_path):
    os.mkfifo(config := tmp_path / "models.config")  # loading waits until it is written
    server = serve("--model_config_file", config, base=None, ready="")

    def is_open(port):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    server.wait_until(lambda: is_open(server.rest_port) and is_open(server.grpc_port))
    with ThreadPoolExecutor(1) as client:
        early = client.submit(server.predict, PHOTO)
        assert server.request("/healthz")[0] == server.request("/v2/health/ready")[0] == 503
        assert server.request("/v2/health/live") == (200, {"live": True})
        config.write_text(
            f'model_config_list {{ config {{ name: "default" base_path: "{exported}/export" }} }}'
        )
        assert early.result()[0] == 200
    assert server.request("/healthz")[0] == 200
    server.wait_until(lambda: "--data-binary" in server.messages)


def test_a_broken_version_is_reported_and_then_repaired_or_rolled_back(serve, exported, tmp_path):
    [source], base = exported.glob("export/*"), tmp_path / "base"
    publish(source, base, 1)
    publish(source, base, 2, damage=True)
    server = serve("--file_system_poll_wait_seconds", 0.01, base=base)
    assert server.states() == {2: "END", 1: "AVAILABLE"}
    [broken] = server.request("/v1/models/default/versions/2")[1]["model_version_status"]
    assert "checksum" in broken["status"]["error_message"]
    shutil.copy(source / "model.safetensors", tmp_path / "whole").rename(base / "2/model.safetensors")
    server.wait_until(lambda: server.states() == {2: "AVAILABLE", 1: "END"})
    (base / "2").rename(base / "withdrawn")
    server.wait_until(lambda: server.predict(PHOTO)[1]["version"] == "1")
    assert server.messages.count("Version 2 is not served") == 1


def test_load_with_corrupt_bodies_idle_connections_and_twenty_swaps(
    resnet, serve, shared_data, exported, tmp_path
):
    flags = [
        "--data_dir",
        exported / "data",
        "--model_dir",
        tmp_path / "run",
        "--export_dir",
        tmp_path / "export",
    ]
    resnet("train", *flags, "--resnet_size", 18, "--width", 0.25, "--image_size", 72, "--train_steps", 20)
    [source], base = tmp_path.glob("export/*"), tmp_path / "base"
    files = sorted(shared_data("flowers/validation").glob("*/*"))[::25]
    expected = [
        result(resnet("predict", "--json", "--model_dir", source, path))["probabilities"] for path in files
    ]
    bodies = [path.read_bytes() for path in files]
    publish(source, base, 0)
    server = serve("--file_system_poll_wait_seconds", 0.02, base=base)
    idle = [server.socket() for _ in range(100)]
    stop, tickets, versions, corrupt = threading.Event(), itertools.count(), set(), []

    def client():
        connection = server.connect()
        while not stop.is_set():
            ticket = next(tickets)
            body = bodies[ticket % len(bodies)]
            status, reply = server.predict(body[:-999] if ticket % 100 == 0 else body, connection=connection)
            if ticket % 100 == 0:
                corrupt.append(status)
                continue
            assert status == 200 and reply["probabilities"] == pytest.approx(
                expected[ticket % len(bodies)], abs=1e-4
            )
            versions.add(int(reply["version"]))

    def settled_memory():
        """After 200 more images, by when the old version has gone."""
        images = server.metric("images_total")
        server.wait_until(lambda: server.metric("images_total") > images + 200)
        return server.resident_bytes()

    with ThreadPoolExecutor(32) as pool:
        clients = [pool.submit(client) for _ in range(32)]
        try:
            for version in range(1, 21):
                publish(source, base, version, damage=version == 10)
                server.wait_until(lambda v=version: v in versions or server.states().get(v) == "END")
                if version == 1:
                    first = settled_memory()
            last = settled_memory()
        finally:
            stop.set()
    for each in clients:
        each.result()
    print(f"{next(tickets)} requests; {first / 2**20:.1f} MiB after one swap, {last / 2**20:.1f} after all")
    assert versions >= set(range(1, 21)) - {10} and 10 not in versions
    assert set(corrupt) == {400}
    assert server.metric("model_load_failures_total") == 1
    assert last <= 1.1 * first
    for each in idle:
        each.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert each.recv(12) == b"HTTP/1.1 200"
