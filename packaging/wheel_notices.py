"""Checks that a repaired wheel bundles only the libraries of bundled.txt, and adds their notices.

Usage: wheel_notices.py UNPACKED_WHEEL REBUILT
REBUILT has a line of name and version for each source package that scripts/wheel built itself.
"""

import importlib.metadata
import re
import shutil
import subprocess
import sys
from pathlib import Path

ALLOWED = Path(__file__).with_name("bundled.txt")
# Their headers or schemas are compiled into our own files.
COMPILED_IN = ["nlohmann-json3-dev", "libcli11-dev", "libboost-dev", "libonnx-dev", "libopenmpi-dev"]
PREAMBLE = """\
This wheel bundles the shared libraries of the Debian source packages below. They are unchanged but for their
names and search paths, and you may replace them with your own builds. tiff and libheif are built with fewer
codecs, by scripts/lib/codecs.sh of this project. `apt-get source NAME=VERSION` fetches each one's source, and
so does https://snapshot.debian.org/package/NAME/VERSION/.

This software is based in part on the work of the Independent JPEG Group.
This product includes software developed by Computing Services at Carnegie Mellon University.
XLA's PJRT header is compiled in, under the Apache License 2.0.

Each NAME.copyright is Debian's notice for the whole source package, whose tools may have other licences than
its library. The texts that the notices refer to are in common-licenses.
"""


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def read_pairs(path: Path) -> dict[str, str]:
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    return {name: value for name, _, value in (line.partition(" ") for line in lines)}


def package_of(bundled: Path) -> str:
    # auditwheel puts a hash into each name: libheif-0a1b2c3d.so.1.15.1.
    original = re.sub(r"-[0-9a-f]{8}(?=\.)", "", bundled.name, count=1)
    return output_of("dpkg-query", "--search", f"*/lib/*-linux-gnu/{original}").split(":")[0]


def source_of(package: str) -> tuple[str, str]:
    name, version = output_of(
        "dpkg-query", "-W", "-f", "${source:Package} ${source:Version}", package
    ).split()
    return name, version


def main() -> None:
    wheel, rebuilt = Path(sys.argv[1]), read_pairs(Path(sys.argv[2]))
    allowed = read_pairs(ALLOWED)
    [metadata] = wheel.glob("*.dist-info")
    notices = metadata / "licenses" / "bundled"
    shutil.copytree("/usr/share/common-licenses", notices / "common-licenses")

    rows = set()
    for library in wheel.glob("*.libs/*"):
        package = package_of(library)
        name, version = source_of(package)
        if name not in allowed:
            raise SystemExit(
                f"{library.name}: its source package {name} is not in {ALLOWED}; check its licence"
            )
        shutil.copy(f"/usr/share/doc/{package}/copyright", notices / f"{name}.copyright")
        rows.add(f"{name} {rebuilt.get(name, version)}: {allowed[name]}\n")
    for package in COMPILED_IN:
        shutil.copy(f"/usr/share/doc/{package}/copyright", notices / f"{source_of(package)[0]}.copyright")
    [nanobind, *_] = [file for file in importlib.metadata.files("nanobind") or [] if file.name == "LICENSE"]
    (notices / "nanobind.copyright").write_text(nanobind.read_text())
    (notices / "README").write_text(f"{PREAMBLE}\n{''.join(sorted(rows))}")


if __name__ == "__main__":
    main()
