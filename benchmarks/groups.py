"""What is timed. A group holds sets of cases that take turns, each with its peer first."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.timing import Call, Case

FOLDER_FRAMES, CROPPED_FRAMES = 30, 120
BATCH, BATCHES = 4, 25
LITE_MODELS = "ca2hrnet-lite", "cgsegnet-lite", "mobilenet-lite"
# Not read from the registry, as the GPU group must run where marineseg's libraries are missing.
MODELS = (
    *("ca2hrnet", "cgsegnet", *LITE_MODELS, "hrnet", "hrnet-se", "hrnet-ca", "fcn", "unet"),
    *("pspnet", "deeplabv3plus", "swin", "swin-unet", "segformer", "isnet", "agpcnet", "msaffnet"),
)
GPU_BATCH, GPU_STEPS = 8, 20
ON_GPU = ("hrnet", "ca2hrnet", 480, 3), ("upernet", "cgsegnet", 640, 1)
WRITTEN = "masks,objects"


@dataclass(frozen=True)
class Footage:
    """Simulated frames of `size`, and a lite model that sees them at `working`."""

    size: tuple[int, int]
    working: tuple[int, int]
    scenario: str
    model: str = "mobilenet-lite"
    video_frames: int = 300

    def __str__(self) -> str:
        seen = "" if self.size == self.working else f" seen at {named(self.working)}"
        return named(self.size) + seen

    @property
    def channels(self) -> int:
        return 1 if self.scenario == "night" else 3

    @property
    def classes(self) -> int:
        return 7 if self.scenario == "night" else 2

    @property
    def labelled(self) -> Call:
        return Call("materials:labelled", self.scenario, self.size, FOLDER_FRAMES)

    @property
    def video(self) -> Call:
        return Call("materials:video", self.labelled, self.video_frames)

    @property
    def run(self) -> Call:
        return Call("materials:run", self.model, self.labelled, self.working)

    @property
    def unet(self) -> Call:
        return Call("peer_networks:convert", "unet", self.working, self.channels, self.classes)


def named(size: tuple[int, int]) -> str:
    return f"{size[1]}×{size[0]}"


SMALL = Footage((256, 256), (256, 256), "2")
INFRARED = Footage((512, 640), (512, 640), "night")
FULL_HD = Footage((1080, 1920), (1080, 1920), "2", video_frames=60)
HALVED_HD = Footage((1080, 1920), (540, 960), "2", video_frames=150)


def from_scratch(footage: Footage) -> Footage:
    """With the lite form of the paper that it suits."""
    return replace(
        footage, model="cgsegnet-lite" if footage.scenario == "night" else "ca2hrnet-lite"
    )


def ours(
    model: str, size: tuple[int, int], precision: str = "bf16", channels: int = 3, classes: int = 3
) -> Case:
    export = Call("materials:export", model, size, channels, classes, precision == "int8")
    call = Call("product_cases:frame", export, "f32" if precision == "int8" else precision)
    return Case(f"{model}, {named(size)}, OpenVINO {precision}", call)


def theirs(
    network: str, size: tuple[int, int], engine: str = "", channels: int = 3, classes: int = 3
) -> Case:
    """On PyTorch, or on OpenVINO at the precision `engine`."""
    shape = network, size, channels, classes
    if not engine:
        return Case(f"peer {network}, {named(size)}, PyTorch", Call("peer_cases:frame", *shape))
    call = Call("peer_cases:converted_frame", Call("peer_networks:convert", *shape), engine)
    return Case(f"peer {network}, {named(size)}, OpenVINO {engine}", call)


def lite_models(size: tuple[int, int], channels: int, classes: int, precision: str) -> list[Case]:
    form = precision, channels, classes
    cases = [theirs("unet", size, *form)]
    cases += [theirs("unet", size, "", channels, classes)] * (precision == "bf16")
    return cases + [ours(model, size, *form) for model in LITE_MODELS]


def steps(peer: str, models: list[str], batch: int, side: int) -> list[Case]:
    shape = f"a step of {batch}×{side}×{side}"
    return [
        Case(f"peer {peer}, {shape}", Call("peer_cases:training_step", peer, batch, side)),
        *(
            Case(f"{model}, {shape}", Call("product_cases:training_step", model, batch, side))
            for model in models
        ),
    ]


def pair(label: str, function: str, frames: int, peer: tuple, product: tuple) -> list[Case]:
    return [
        Case(f"peer, {label}", Call(f"peer_cases:{function}", *peer), frames),
        Case(f"marineseg, {label}", Call(f"product_cases:{function}", *product), frames),
    ]


def predicting(footage: Footage, kind: str, written: str = WRITTEN) -> list[Case]:
    source, frames = (
        (footage.video, footage.video_frames)
        if kind == "video"
        else (footage.labelled, FOLDER_FRAMES)
    )
    shape = footage.working, footage.channels, footage.classes
    return side_by_side(f"{kind}, {footage}", footage.run, shape, frames, source, kind, written)


def side_by_side(label: str, run: Call, shape: tuple, frames: int, *job: object) -> list[Case]:
    """`shape` is the peers' size, channels and classes. `job` is a source, kind and outputs."""
    peers = {name: Call("peer_networks:convert", name, *shape) for name in ("unet", "yolo")}
    return [
        *(
            Case(f"peer {name}, {label}", Call("peer_cases:predict", network, *job), frames)
            for name, network in peers.items()
        ),
        Case(f"marineseg, {label}, Python", Call("product_cases:predict", run, *job), frames),
        Case(f"marineseg, {label}, command", Call("product_cases:command", run, *job), frames),
    ]


def own_video(folder: Path, frames: int = 300) -> list[Case]:
    card = json.loads((folder / "config.json").read_bytes())
    shape = card["size"], card["channels"], len(card["classes"])
    run = Call("materials:copied_run", str(folder))
    video = Call("materials:test_video", str(folder), frames)
    return side_by_side(folder.name, run, shape, frames, video, "video", "objects")


def cold_starts(footage: Footage) -> list[Case]:
    exports = {
        name: Call("materials:exported_run", footage.run, name)
        for name in ("openvino", "openvino int8", "onnx", "litert", "savedmodel")
    }
    source = footage.labelled, "image"
    return [
        Case(f"peer, OpenVINO, one {footage}", Call("peer_cases:command", footage.unet, *source)),
        *(
            Case(f"{footage.model}, {name}", Call("product_cases:command", model, *source, WRITTEN))
            for name, model in {"run folder": footage.run, **exports}.items()
        ),
    ]


def on_gpu(peer: str, model: str, side: int, channels: int) -> list[Case]:
    size = side, side
    return [
        Case(
            f"peer {peer}, {named(size)}, eager", Call("peer_cases:frame", peer, size, channels, 3)
        ),
        Case(f"{model}, {named(size)}, compiled", Call("keras_cases:frame", model, side, channels)),
    ]


def learning_on_gpu(peer: str, model: str, side: int, function: str, *count: int) -> list[Case]:
    work, shape = f"{function.replace('_', ' ')}, {GPU_BATCH}×{side}×{side}", (GPU_BATCH, side)
    return [
        Case(f"peer {peer}, {work}", Call(f"peer_cases:{function}", peer, *shape, *count), *count),
        Case(f"{model}, {work}", Call(f"keras_cases:{function}", model, *shape, *count), *count),
    ]


def augmenting(footage: Footage) -> list[Case]:
    job = footage.labelled, BATCH, BATCHES
    return pair(f"augmenting {footage}", "batches", BATCH * BATCHES, job, job)


def cropping(footage: Footage, crops: int, side: int) -> list[Case]:
    job = (
        Call("materials:labelled", footage.scenario, footage.size, CROPPED_FRAMES),
        crops,
        BATCHES,
        side,
    )
    return pair(f"{crops} crops of {side}×{side} from {footage}", "batches", BATCHES, job, job)


GROUPS: dict[str, list[list[Case]]] = {
    "lite": [
        lite_models((256, 256), 3, 3, "bf16"),
        lite_models((256, 256), 3, 3, "f32"),
        lite_models((512, 640), 1, 7, "bf16"),
        lite_models((1080, 1920), 3, 2, "bf16"),
    ],
    "papers": [
        [
            theirs("hrnet", (480, 480)),
            theirs("hrnet", (480, 480), "bf16"),
            ours("ca2hrnet", (480, 480)),
            ours("ca2hrnet", (480, 480), "int8"),
        ],
        [
            theirs("upernet", (640, 640)),
            theirs("upernet", (640, 640), "bf16"),
            ours("cgsegnet", (640, 640)),
        ],
        [
            Case("scikit-image HOG, 640×512", Call("product_cases:scikit_image_hog", 512, 640)),
            Case("HOG layer, 640×512", Call("product_cases:hog", 512, 640)),
        ],
    ],
    "training": [
        steps("hrnet", ["hrnet"], 2, 480),
        steps("unet", ["ca2hrnet-lite", "cgsegnet-lite"], 8, 256),
    ],
    "baselines": [
        cases
        for name in ("segformer", "swin", "deeplabv3plus")
        for cases in (
            *(
                [theirs(name, size), theirs(name, size, "bf16"), ours(name, size)]
                for size in ((256, 256), (640, 640))
            ),
            [
                *steps(name, [name], 2, 256),
                Case(
                    f"{name}, with AdamW",
                    Call("product_cases:training_step", name, 2, 256, "adamw"),
                ),
            ],
        )
    ],
    "models": [
        [
            Case(f"{name}, a step of 2×256×256", Call("product_cases:training_step", name, 2, 256)),
            ours(name, (256, 256)),
            Case(f"{name}, 256×256, TensorFlow", Call("product_cases:served_frame", name, 256)),
        ]
        for name in MODELS
    ],
    "data": [
        *map(augmenting, (SMALL, INFRARED, FULL_HD)),
        *(cropping(FULL_HD, 32, side) for side in (64, 256)),
    ],
    "evaluation": [
        pair(
            f"scoring {one}",
            "evaluate",
            FOLDER_FRAMES,
            (one.unet, one.labelled),
            (Call("materials:exported_run", one.run, "openvino"), one.labelled),
        )
        for one in map(from_scratch, (SMALL, INFRARED, HALVED_HD))
    ],
    "folders": [predicting(one, "folder") for one in (SMALL, INFRARED, HALVED_HD)],
    "video": [
        *(predicting(one, "video") for one in (SMALL, INFRARED)),
        *(predicting(one, "video", "objects") for one in (HALVED_HD, FULL_HD)),
    ],
    "cold": [cold_starts(from_scratch(HALVED_HD))],
    "gpu": [
        cases
        for peer, model, side, channels in ON_GPU
        for cases in (
            on_gpu(peer, model, side, channels),
            learning_on_gpu(peer, model, side, "training_step"),
            learning_on_gpu(peer, model, side, "fit", GPU_STEPS),
        )
    ],
}
ON_REQUEST = "gpu", "models"
