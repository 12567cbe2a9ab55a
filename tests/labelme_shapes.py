"""Random labelMe shapes, and images as labelMe embeds them."""

import base64
import io

from hypothesis import strategies as st
from PIL import Image

from tests.support import shape

POINTS = {
    "polygon": (3, 8),
    "rectangle": (2, 2),
    "oriented_rectangle": (4, 4),
    "circle": (2, 2),
    "line": (2, 2),
    "linestrip": (2, 5),
    "point": (1, 1),
}


def encoded(array):
    content = io.BytesIO()
    Image.fromarray(array).save(content, "PNG")
    return base64.b64encode(content.getvalue()).decode()


@st.composite
def shapes(draw):
    kind = draw(st.sampled_from(list(POINTS)))
    coordinate = st.floats(-20, 110) | st.integers(-20, 110)
    point = st.lists(coordinate, min_size=2, max_size=2)
    points = draw(st.lists(point, min_size=POINTS[kind][0], max_size=POINTS[kind][1]))
    return shape(draw(st.sampled_from(["a", "b", "_background_", "__ignore__"])), points, kind)
