"""Follows a real RTSP server on loopback through a kill and a restart, and times frame to line.

python -m benchmarks.rtsp MODEL [HEIGHT WIDTH]

It needs MediaMTX's `mediamtx` on the path. Black frames mark moments: their lines say "blind".
"""

import json
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import av
import numpy as np

from benchmarks.product_cases import photograph

RATE, MARKED_EVERY, MARKED_FRAMES = 25, 25, 5
SECONDS_UP, SECONDS_DOWN = 8, 2
ENCODER = {"preset": "ultrafast", "tune": "zerolatency", "g": str(RATE)}
OTHER_PROTOCOLS = "rtmp", "hls", "webrtc", "srt"


@contextmanager
def running(*words: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def publish(url: str, picture: np.ndarray, marks: list[float]) -> None:
    """Until the server is gone. `marks` gets the moment of each first black frame."""
    options = {"rtsp_transport": "tcp"}
    with suppress(av.FFmpegError), av.open(url, "w", "rtsp", options=options) as container:
        stream = container.add_stream("libx264", RATE, ENCODER)
        stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
        pictures = [av.VideoFrame.from_ndarray(x, "rgb24") for x in (picture, 0 * picture)]
        frames, started = [frame.reformat(format="yuv420p") for frame in pictures], time.monotonic()
        for index in range(2 * SECONDS_UP * RATE):
            time.sleep(max(started + index / RATE - time.monotonic(), 0))
            frame = frames[index % MARKED_EVERY < MARKED_FRAMES]
            frame.pts = index
            marks += [time.monotonic()] * (index % MARKED_EVERY == 0)
            container.mux(stream.encode(frame))


def follow(file: Path, lines: list[tuple[float, dict]]) -> None:
    with file.open() as growing:
        text = ""
        while file.exists():
            if (text := text + growing.readline()).endswith("\n"):
                lines.append((time.monotonic(), json.loads(text)))
                text = ""
            else:
                time.sleep(0.002)


def main(model: str, height: str = "512", width: str = "640") -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    url, picture = f"rtsp://{address}/camera", photograph(int(height), int(width), 3)
    settings = {"rtspAddress": address, "rtspTransports": ["tcp"], "paths": {"camera": {}}}
    marks: list[float] = []
    lines: list[tuple[float, dict]] = []
    with tempfile.TemporaryDirectory() as scratch:
        config, objects = Path(scratch, "server.yml"), Path(scratch, "objects.jsonl")
        config.write_text(json.dumps(settings | dict.fromkeys(OTHER_PROTOCOLS, False)))
        objects.touch()
        threading.Thread(target=follow, args=(objects, lines), daemon=True).start()

        @contextmanager
        def camera() -> Iterator[subprocess.Popen]:
            with running("mediamtx", config) as server:
                time.sleep(0.5)
                threading.Thread(target=publish, args=(url, picture, marks), daemon=True).start()
                time.sleep(0.5)
                yield server

        words = sys.executable, "-m", "marineseg", "predict", model, url, "--write=objects"
        with camera() as first, running(*words, "--out", scratch):
            time.sleep(SECONDS_UP)
            first.kill()
            time.sleep(SECONDS_DOWN)
            with camera():
                time.sleep(SECONDS_UP)
    delays = [
        1000 * (moment - max(mark for mark in marks if mark < moment))
        for (_, before), (moment, line) in zip(lines, lines[1:], strict=False)
        if line["health"] == "blind" != before["health"] and "gap" not in line
    ]
    print(f"{len(lines)} lines, with gaps of {[x['gap'] for _, x in lines if 'gap' in x]} s")
    print(
        f"From frame to line, {len(delays)} times: median {statistics.median(delays):.0f} ms, "
        f"{min(delays):.0f} to {max(delays):.0f}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
