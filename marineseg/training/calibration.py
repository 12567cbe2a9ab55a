"""What validation frames decide for a trained model: its object threshold and its usual doubt."""

from collections.abc import Iterator, Sequence

from data_tools import Dataset, Frame
from marineseg.engines.engine import Engine
from marineseg.evaluation.scoring import predictions
from marineseg.exporting.parity import spread
from marineseg.metrics.boxes import Boxes
from marineseg.metrics.health import doubt, usual_doubt
from marineseg.metrics.objects import Region
from marineseg.metrics.obstacles import Obstacles
from marineseg.metrics.scorer import Scorer
from marineseg.metrics.threshold import choose_threshold

MOST_FRAMES = 200


def calibrate(engine: Engine, dataset: Dataset, frames: Sequence[Frame]) -> dict[str, float | None]:
    """The changes to the model's card."""
    frames, roles = spread(frames, MOST_FRAMES), engine.card.class_roles
    scorer, doubts = Scorer(dataset, frames, roles), []

    def validated() -> Iterator[tuple[Obstacles | Boxes, list[Region]]]:
        for frame, truth, result in predictions(engine, dataset, frames):
            doubts.append(doubt(result.logits))
            yield scorer.targets(frame, truth), scorer.view(frame).own(result.regions)

    threshold = choose_threshold(validated(), roles)
    return {"object_threshold": threshold, "usual_doubt": usual_doubt(doubts)}
