"""Makes the small install in a clean environment, measures it, and predicts with it.

python -m benchmarks.small_install MODEL.onnx VIDEO
"""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from benchmarks.timing import ROOT


def main(model: str, video: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        venv.create(folder := Path(scratch, "venv"), with_pip=True)
        install = [str(folder / "bin/pip"), "install", "--quiet", "--no-compile"]
        for wanted in (["-r", "requirements-predict.txt"], ["--no-deps", "."]):
            subprocess.run([*install, *wanted], check=True, cwd=ROOT)
        files = (file for file in (folder / "lib").rglob("*") if file.is_file())
        print(f"{sum(file.stat().st_size for file in files) / 1e6:.0f} MB", flush=True)
        words = ["predict", model, video, "--out", f"{scratch}/out"]
        subprocess.run([folder / "bin/marineseg", *words], check=True, env={})


if __name__ == "__main__":
    main(*sys.argv[1:])
