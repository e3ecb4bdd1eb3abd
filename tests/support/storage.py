"""Cloud Storage on loopback: gcp-storage-emulator behind a proxy, and a stand-in for the token servers.

The proxy injects faults, and adds what Google documents and the emulator forgives: pages, preconditions,
generations, the size of chunks, and the state of an upload's session.
"""

import http.client
import itertools
import json
import random
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

BUCKET = "my-bucket"
OBJECTS = f"/storage/v1/b/{BUCKET}/o"
FAULTS = ["429", "503", "stall", "cut before", "cut within", "cut after"]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class LoopbackServer(ThreadingHTTPServer):
    """Calls self.handle(request, body) for each request."""

    request_queue_size = 128

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            length = int(self.headers.get("Content-Length", 0))
            if len(body := self.rfile.read(length)) == length:
                self.server.handle(self, body)

        do_POST = do_PUT = do_DELETE = do_GET

        def reply(self, status, body=b"", headers=None, cut=False):
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {**(headers or {}), "Content-Length": len(body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if cut else body)

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, request, address):
        """A client that is killed, or has given up waiting, is no fault."""

    def stop(self):
        self.shutdown()
        self.server_close()


class Tokens(LoopbackServer):
    """Both the OAuth endpoint and a virtual machine's metadata server."""

    def __init__(self):
        self.life, self.refusal = 3600, None
        self.requests, self.expiries = [], {}
        super().__init__()

    def handle(self, request, body):
        self.requests.append((request.path, request.headers, dict(parse_qsl(body.decode()))))
        if self.refusal:
            return request.reply(400, {"error": self.refusal})
        token = f"secret-token-{len(self.requests)}"
        self.expiries[f"Bearer {token}"] = time.monotonic() + self.life
        request.reply(200, {"access_token": token, "expires_in": self.life})

    def accepts(self, authorization):
        return time.monotonic() < self.expiries.get(authorization, 0)


class Storage(LoopbackServer):
    def __init__(self, emulator_port):
        self.emulator_port = emulator_port
        self.fault_share, self.tokens, self.delay = 0, None, 0
        self.seen = Counter()
        self.chance, self.faults = random.Random(0), itertools.cycle(FAULTS)
        self.lock, self.sessions = threading.RLock(), {}
        super().__init__()
        # The lease and each stall last this long.
        self.env = {"STORAGE_EMULATOR_HOST": self.address, "RESNET_CLOUD_TIMEOUT": "2"}

    def forward(self, method, path, body=b"", headers=None):
        with self.lock:
            connection = http.client.HTTPConnection("127.0.0.1", self.emulator_port)
            connection.request(method, path, body, headers or {})
            reply = connection.getresponse()
            kept = {name: reply.headers[name] for name in ("Location", "Range", "Content-Range")}
            return reply.status, reply.read(), {name: value for name, value in kept.items() if value}

    def put(self, name, content):
        path = f"/upload{OBJECTS}?uploadType=media&name={quote(name, safe='')}"
        assert self.forward("POST", path, content, {"Content-Type": "application/octet-stream"})[0] == 200

    def put_folder(self, name, folder):
        for path in folder.rglob("*"):
            if path.is_file():
                self.put(f"{name}/{path.relative_to(folder)}", path.read_bytes())
        return f"gs://{BUCKET}/{name}"

    def get(self, name):
        return self.forward("GET", f"/download{OBJECTS}/{quote(name, safe='')}?alt=media")[1]

    def names(self, prefix):
        listing = json.loads(self.forward("GET", f"{OBJECTS}?prefix={quote(prefix, safe='')}")[1])
        return sorted(item["name"].removeprefix(prefix) for item in listing.get("items", []))

    def generation(self, path):
        status, body, _ = self.forward("GET", path)
        return json.loads(body)["generation"] if status == 200 else "0"

    def handle(self, request, body):
        if self.tokens and not self.tokens.accepts(authorization := request.headers["Authorization"]):
            self.seen["expired" if authorization else "anonymous"] += 1
            return request.reply(401, {"error": {"message": "Invalid Credentials"}})
        with self.lock:
            fault = next(self.faults) if self.chance.random() < self.fault_share else None
            fault = "503" if fault == "stall" and self.seen["stall"] == 2 else fault  # they take time
            self.seen[fault] += 1
        time.sleep(2.5 if fault == "stall" else self.delay)
        request.close_connection = fault is not None
        if fault in ("429", "503"):
            request.reply(int(fault), {"error": {"message": "slow down"}}, {"Connection": "close"})
        elif fault not in ("stall", "cut before"):
            with self.lock:
                answer = self.answer(request.command, request.path, body, dict(request.headers))
            if fault != "cut after":
                request.reply(*answer, cut=fault == "cut within")

    def answer(self, method, target, body, headers):
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        if method == "PUT":
            return self.take_chunk(self.sessions[query["upload_id"]], target, body, headers)
        self.seen["listings" if path == OBJECTS else "other requests"] += "pageToken" not in query
        self.seen["looked-up folders"] += method == "GET" and path != OBJECTS and "." not in path
        if path == OBJECTS:
            return self.page(json.loads(self.forward(method, target)[1]), query)
        resource = (
            f"{OBJECTS}/{quote(json.loads(body)['name'], safe='')}"
            if body
            else path.removeprefix("/download")
        )
        if method != "GET" and self.generation(resource) != query["ifGenerationMatch"]:
            return (412,)
        if "generation" in query and self.generation(resource) != query["generation"]:
            return (404,)
        status, content, answered = self.forward(method, target, body, headers)
        if method == "POST" and status == 200:
            assert json.loads(body)["crc32c"]
            session = dict(parse_qsl(urlsplit(answered["Location"]).query))["upload_id"]
            self.sessions[session] = {
                "resource": resource,
                "replaces": query["ifGenerationMatch"],
                "bytes": 0,
            }
            answered["Location"] = f"http://{self.address}{path}?{urlsplit(answered['Location']).query}"
        self.seen["shard bytes"] += len(content) if path.startswith("/download") and "-of-" in path else 0
        return status, content, answered

    def take_chunk(self, session, target, body, headers):
        complete = session["bytes"] + len(body) == int(headers["Content-Range"].split("/")[1])
        if "end" in session:
            return session["end"]
        if complete and self.generation(session["resource"]) != session["replaces"]:
            return (412,)
        if not complete and not body:
            return 308, b"", {"Range": f"bytes=0-{session['bytes'] - 1}"} if session["bytes"] else {}
        if not complete and len(body) % (256 << 10):
            return (400,)
        answer = self.forward("PUT", target, body, headers)
        session["bytes"] += len(body)
        self.seen["partial chunks"] += not complete
        if complete:
            session["end"] = answer
        return answer

    def page(self, listing, query):
        """An empty page, and then pages of four."""
        entries = [(item["name"], "items", item) for item in listing.get("items", [])]
        entries += [(prefix, "prefixes", prefix) for prefix in listing.get("prefixes", [])]
        left = sorted(
            entry for entry in entries if "pageToken" in query and entry[0] > query["pageToken"][2:]
        )
        size = min(4, int(query["maxResults"]))
        page = {kind: [value for _, of, value in left[:size] if of == kind] for kind in ("items", "prefixes")}
        if len(left) > size or "pageToken" not in query:
            page["nextPageToken"] = "+=" + (left[size - 1][0] if left else "")
        return 200, {key: value for key, value in page.items() if value}
