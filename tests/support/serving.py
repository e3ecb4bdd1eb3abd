"""A running `resnet serve`, and a plain client for it."""

import base64
import http.client
import json
import os
import re
import resource
import shutil
import socket
import subprocess
import time
from pathlib import Path


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def b64(content):
    return {"b64": base64.b64encode(content).decode()}


def publish(source, base, version, damage=False):
    draft = shutil.copytree(source, base / "draft")
    if damage:
        (draft / "model.safetensors").write_bytes((source / "model.safetensors").read_bytes()[:-1] + b"?")
    draft.rename(base / str(version))


def with_descriptors(count):
    """For `preexec_fn`."""
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


class Server:
    def __init__(self, program, log, flags, env=None, ready="--data-binary", **options):
        """It waits until the log says `ready`. `options` are for Popen."""
        self.log = log
        self.rest_port, self.grpc_port = free_ports(2)
        ports = [] if env else ["--rest_api_port", self.rest_port, "--port", self.grpc_port]
        env = {name: value.format(server=self) for name, value in (env or {}).items()}
        with log.open("w") as stream:
            command = [program, "serve", *map(str, [*ports, *flags])]
            self.process = subprocess.Popen(command, stderr=stream, env=os.environ | env, **options)
        self.wait_until(lambda: ready in self.messages)

    @property
    def messages(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, self.messages
            time.sleep(0.01)

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.rest_port, timeout=120)

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.rest_port), timeout=120)

    def request(self, path, body=None, headers=None, connection=None):
        """The status, and the reply parsed if it is JSON."""
        used = connection or self.connect()
        try:
            content = json.dumps(body) if isinstance(body, dict) else body
            used.request("GET" if body is None else "POST", path, content, headers or {})
            reply = used.getresponse()
            text = reply.read().decode()
            return reply.status, json.loads(text) if reply.headers[
                "Content-Type"
            ] == "application/json" else text
        finally:
            if not connection:
                used.close()

    def predict(self, body, **options):
        return self.request("/v1/models/default:predict", body, **options)

    def metric(self, name):
        lines = self.request("/metrics")[1].splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"resnet_{name} "))

    def states(self, name="default"):
        versions = self.request(f"/v1/models/{name}")[1]["model_version_status"]
        return {int(version["version"]): version["state"] for version in versions}

    def resident_bytes(self):
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf(
            "SC_PAGE_SIZE"
        )

    def peak_bytes(self):
        return 1024 * int(
            re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]
        )

    def stop(self):
        """It must end cleanly, which under a sanitizer also means with no finding."""
        self.process.terminate()
        try:
            assert self.process.wait(120) == 0, self.messages
        finally:
            self.process.kill()
