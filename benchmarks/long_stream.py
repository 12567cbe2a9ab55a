"""Whether memory stays flat over many frames, with every output of a video. Prints Markdown.

python -m benchmarks.long_stream MODEL VIDEO [TIMES]

VIDEO's packets are repeated TIMES times, as one recording. It needs Linux.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av

REPORTS = 5


def repeated(video: str, times: int, out: Path) -> None:
    with av.open(out, "w") as container, av.open(video) as source:
        stream, shift = container.add_stream_from_template(source.streams.video[0]), 0
        for _ in range(times):
            source.seek(0)
            for packet in (one for one in source.demux(video=0) if one.size):
                packet.pts, packet.dts = (shift + (x or 0) for x in (packet.pts, packet.dts))
                packet.stream = stream
                container.mux(packet)
            shift += source.streams.video[0].duration or 0


def main(model: str, video: str, times: str = "100") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        repeated(video, int(times), long := Path(scratch, "long.mp4"))
        words = [sys.executable, "-m", "marineseg", "predict", model, long, f"--out={scratch}/out"]
        sizes = []
        with subprocess.Popen(words) as process:  # type: ignore[arg-type]
            while process.poll() is None:
                sizes.append(int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096)
                time.sleep(0.5)
    print("| Share of the time | Most memory, MB |\n| --- | --- |")
    for part in range(REPORTS):
        own = sizes[part * len(sizes) // REPORTS : (part + 1) * len(sizes) // REPORTS]
        print(f"| {part + 1} of {REPORTS} | {max(own) / 1e6:.0f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
