"""Public data sets, from a mirror on loopback."""

import subprocess
import tarfile

import pytest
from support.data import result
from support.hub import Server

FASHION_MNIST = "/usr/share/datasets/fashion-mnist"
IMAGES = "train-images-idx3-ubyte.gz"


class Mirror(Server):
    def __init__(self, folder):
        super().__init__(self.serve)
        self.files = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
        self.cut_at = None  # bytes after which it hangs up, and then refuses

    def serve(self, request):
        data = self.files.get(request.path[1:])
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        if data is None or (self.cut_at and start):
            return 404, {}, b""
        if start:
            return 206, {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}, data[start:]
        return 200, {"Content-Length": len(data)}, data[: self.cut_at]


@pytest.fixture
def mirror(shared_data):
    server = Mirror(shared_data(FASHION_MNIST))
    yield server
    server.stop()


@pytest.fixture
def download(resnet, mirror, tmp_path):
    flags = ["--data_dir", tmp_path / "data", "--url", mirror.url]
    return lambda name, **options: resnet("download", name, *flags, env={"no_proxy": "127.0.0.1"}, **options)


def test_a_broken_download_resumes_and_a_whole_one_is_not_repeated(download, mirror, tmp_path):
    mirror.cut_at = 1_000_000
    download("fashion-mnist", status=1)
    assert not (tmp_path / "data" / IMAGES).exists()
    mirror.cut_at = None
    mirror.requests.clear()
    download("fashion-mnist")
    assert mirror.requests[0][2]["Range"] == "bytes=1000000-"
    assert (tmp_path / "data" / IMAGES).read_bytes() == mirror.files[IMAGES]
    mirror.requests.clear()
    download("fashion-mnist")
    assert mirror.requests == []


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("fashion-mnist", IMAGES),
        ("cifar10", "cifar-10-binary.tar.gz"),
        ("cifar100", "cifar-100-binary.tar.gz"),
    ],
)
def test_other_bytes_fail_the_checksum_and_are_not_kept(download, mirror, tmp_path, name, file):
    mirror.files[file] = mirror.files["t10k-images-idx3-ubyte.gz"]
    message = download(name, status=1).stderr
    assert file in message and "checksum" in message
    assert [path for path in (tmp_path / "data").iterdir() if path.stat().st_size > 100] == []


def test_cifar10_is_unpacked_and_readable(resnet, download, mirror, shared_data, tmp_path):
    subprocess.run([shared_data("unpack"), tmp_path / "source"], check=True, capture_output=True)
    with tarfile.open(tmp_path / "archive", "w:gz", compresslevel=0) as archive:
        archive.add(next(tmp_path.glob("source/**/test_batch.bin")).parent, "cifar-10-batches-bin")
    mirror.files["cifar-10-binary.tar.gz"] = (tmp_path / "archive").read_bytes()
    download("cifar10")
    found = result(resnet("check", "--json", "--data_dir", tmp_path / "data"))
    assert (found["train"], found["validation"], found["classes"][0]) == (50_000, 10_000, "airplane")
