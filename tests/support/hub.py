"""A stand-in for the Hugging Face hub on loopback, with large files on a second server."""

import contextlib
import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAME = "owner/tiny"
WEIGHTS = "model.safetensors"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.command, self.path, self.headers))
        status, headers, body = self.server.answer(self)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            with contextlib.suppress(ConnectionError):  # the client need not want all of it
                self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.requests = answer, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class Hub:
    """Serves the files of `folder` as the model NAME. Tests set the public fields."""

    def __init__(self, folder, home):
        self.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.name, self.commit = NAME, "1" * 40
        self.token = None  # required, if set
        self.corrupt = None  # the name of a file to damage on its way
        self.cut_at = None  # bytes of the weights after which the storage hangs up, and then refuses
        self.serves_ranges = True
        self.limited_until = 0  # by time.monotonic(); until then the hub answers 429
        self.sent = 0  # bytes of the weights
        self.api, self.storage = Server(self.resolve), Server(self.download)
        self.storage_url = self.storage.url  # where large files are redirected
        self.cache = home / "hub"
        self.env = {"HF_ENDPOINT": self.api.url, "HF_HOME": str(home), "no_proxy": "127.0.0.1"}
        self.env |= {"HF_HUB_CACHE": str(self.cache), "HF_TOKEN": "", "HF_HUB_OFFLINE": ""}
        self.env |= {"HUGGING_FACE_HUB_TOKEN": "", "TRANSFORMERS_OFFLINE": ""}

    def content(self, name):
        return self.files[name][:-1] + b"?" if name == self.corrupt else self.files[name]

    def resolve(self, request):
        if request.path.startswith("/blob"):
            return self.download(request)
        if (wait := self.limited_until - time.monotonic()) > 0:
            return 429, {"RateLimit": f'"resolvers";r=0;t={int(wait)}'}, b""
        repository, _, rest = request.path[1:].partition("/resolve/")
        revision, _, name = rest.partition("/")
        if repository != self.name or (
            self.token and request.headers["Authorization"] != f"Bearer {self.token}"
        ):
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        if revision not in ("main", "refs%2Fpr%2F1", self.commit):
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        headers = {"X-Repo-Commit": self.commit}
        if name not in self.files:
            return 404, headers | {"X-Error-Code": "EntryNotFound"}, b""
        data = self.files[name]
        if name != WEIGHTS:
            git_id = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
            return 200, headers | {"ETag": f'W/"{git_id}"'}, self.content(name)
        headers |= {"X-Linked-Etag": f'"{hashlib.sha256(data).hexdigest()}"', "X-Linked-Size": len(data)}
        return (
            302,
            headers | {"ETag": '"of the redirect"', "Location": f"{self.storage_url}/blob?signed"},
            b"",
        )

    def download(self, request):
        data = self.content(WEIGHTS)
        status, headers, start, end = 200, {}, 0, len(data)
        if "Range" in request.headers and self.serves_ranges:
            first, last = request.headers["Range"].removeprefix("bytes=").split("-")
            start, end = int(first), min(int(last or end) + 1, end)
            status, headers = 206, {"Content-Range": f"bytes {start}-{end - 1}/{len(data)}"}
        if self.cut_at and start >= self.cut_at:
            return 403, {}, b""
        body = data[start : min(end, self.cut_at or end)]
        self.sent += len(body)
        return status, headers | {"Content-Length": end - start}, body

    def stop(self):
        self.api.stop()
        self.storage.stop()
