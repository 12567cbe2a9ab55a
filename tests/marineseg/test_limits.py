"""Input past each stated limit is refused, under a cap on memory and processor time."""

import struct
import zlib

import pytest

from tests.support import SHIP, python, shape, write_labelme

CAPPED = """
import resource
from marineseg.cli import main
with open("/proc/self/statm") as usage:
    cap = int(usage.read().split()[0]) * resource.getpagesize() + 2**29
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
main()
"""


def huge_image(folder):
    content = bytearray((folder / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", 30_000, 30_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (folder / "a.png").write_bytes(content)


def sparse(name):
    def write(folder):
        with (folder / name).open("ab") as file:
            file.truncate(3 * 10**9)

    return write


def text(name, content):
    return lambda folder: (folder / name).write_text(content())


def many_labels(folder):
    write_labelme(folder / "a.json", [shape(str(n), SHIP["points"]) for n in range(300)])


CASES = {
    "100,000,000 pixels": huge_image,
    "over 200 MB": sparse("a.json"),
    "5,000,000 values": text("a.json", lambda: '{"shapes": [' + "[]," * 10**7 + "[]]}"),
    "nested": text("a.json", lambda: '{"shapes": ' + "[" * 10**6),
    "255 different labels": many_labels,
    "255 classes": text("classes.txt", lambda: "\n".join(f"c{n}" for n in range(256))),
    "over 1 MB": sparse("classes.txt"),
    "200 characters": text("classes.txt", lambda: "a" + " " * 900_000 + "b"),
    "is not a JPEG": lambda folder: [(folder / "a.png").unlink(), sparse("a.png")(folder)],
}


@pytest.mark.parametrize("message", CASES)
def test_a_quick_refusal(message, tmp_path):
    write_labelme(tmp_path / "data/a.json")
    CASES[message](tmp_path / "data")
    result = python("-c", CAPPED, "train", "--model=hrnet", "--data=data", MALLOC_ARENA_MAX="1")
    assert result.returncode == 2 and message in result.stderr, result.stderr
