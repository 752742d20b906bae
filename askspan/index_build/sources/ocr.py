"""Optical character recognition with RapidOCR, whose wheel includes the PP-OCR models for ONNX Runtime."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import batched, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from askspan.errors import require_extra
from askspan.index_build.sources.image_decoding import compute_max_scale, scale_image
from askspan.system import cpu

if TYPE_CHECKING:
    from PIL.Image import Image

_MIN_LINE_CONFIDENCE = 0.5
_MIN_UPRIGHT_CONFIDENCE = 0.9
_MIN_COLUMN_GAP = 0.62  # In box heights.
_PADDING = 0.15  # The margin that the detector leaves around text.
_MAX_THREADS = 4  # Each thread's stack counts toward a worker's memory limit.
_MIN_SIDE_PIXELS = 64
_PROBE_PIXELS = 350_000  # At this size the detector still finds 8-point text on an A4 page.

type Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class TextLine:
    """A recognized line of text."""

    text: str
    confidence: float
    corners: tuple[Point, ...]
    """Four (x, y) pixel positions in the image, clockwise from the corner above the first character."""
    character_edges: tuple[float, ...]
    """The position of each offset of `text`, from 0 to its length, as a fraction of the line's width."""

    @property
    def box(self) -> tuple[float, float, float, float]:
        """The bounding box as left, top, right and bottom."""
        return self.compute_box(0, len(self.text))

    def compute_box(self, start: int, end: int) -> tuple[float, float, float, float]:
        """Return the bounding box of `text[start:end]`."""
        corners = _slice_corners(np.array(self.corners), self.character_edges[start], self.character_edges[end])
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        return left, top, right, bottom


def is_available() -> bool:
    """Return whether the ocr extra is installed."""
    return find_spec("rapidocr") is not None


def may_contain_text(image: Image) -> bool:
    """Return whether the detector finds anything in a small copy of an RGB `image`. This is much faster than OCR."""
    scale = min(1, (_PROBE_PIXELS / (image.width * image.height)) ** 0.5)
    return _load_engine(detect_only=True)(_prepare_pixels(np.asarray(scale_image(image, scale)))).boxes is not None


def recognize_lines(image: Image) -> list[TextLine]:
    """Return the lines of text in an RGB `image`, top to bottom. The text may be sideways or upside down."""
    require_extra("ocr", "rapidocr", "OCR")
    scale = min(2 if max(image.size) < 600 else 1, compute_max_scale(*image.size))
    pixels = np.asarray(scale_image(image, scale))
    lines = _recognize_rotated(pixels, 0, scale)
    if quarter_turns := int(_is_sideways(lines)):
        lines = _recognize_rotated(pixels, quarter_turns, scale)
    if lines and _compute_confidence(lines) < _MIN_UPRIGHT_CONFIDENCE:
        lines = max(lines, _recognize_rotated(pixels, quarter_turns + 2, scale), key=_compute_confidence)
    return [line for line in lines if line.confidence >= _MIN_LINE_CONFIDENCE]


def _recognize_rotated(pixels: np.ndarray, quarter_turns: int, scale: float) -> list[TextLine]:
    """Recognize `pixels` rotated counterclockwise, and return corners in the unrotated, unscaled image."""
    rotated = np.rot90(pixels, quarter_turns)
    height, width = rotated.shape[:2]
    result = _load_engine()(_prepare_pixels(rotated))
    if not getattr(result, "txts", None):
        return []
    lines = zip(result.txts, result.scores, result.boxes, result.word_results, strict=True)
    texts, confidences, boxes, edges = zip(*(part for line in lines for part in _split_at_gaps(*line)), strict=True)
    xs, ys = np.moveaxis(np.array(boxes), -1, 0)
    for _ in range(quarter_turns):
        xs, ys, width, height = height - ys, xs, height, width
    corners = (np.stack([xs, ys], axis=-1) / scale).tolist()
    return [
        TextLine(text, float(confidence), tuple((x, y) for x, y in points), character_edges)
        for text, confidence, points, character_edges in zip(texts, confidences, corners, edges, strict=True)
    ]


def _prepare_pixels(pixels: np.ndarray) -> np.ndarray:
    """Convert RGB to BGR, which the models take, and pad each side to `_MIN_SIDE_PIXELS`."""
    padding = [(0, max(0, _MIN_SIDE_PIXELS - side)) for side in pixels.shape[:2]]
    return np.pad(pixels[:, :, ::-1], [*padding, (0, 0)], "edge")


def _split_at_gaps(
    text: str, confidence: float, corners: np.ndarray, words: Sequence[tuple[str, float, Any]]
) -> Iterator[tuple[str, float, np.ndarray, tuple[float, ...]]]:
    """Split a detected line where it crosses from one column or table cell to the next. Yield `TextLine` fields."""
    (left, _), (right, _) = corners[:2]
    text, width, height = text.strip(), max(right - left, 1), np.linalg.norm(corners[3] - corners[0])
    xs_by_offset, breaks, position = {0: left}, [(0, left)], 0
    for (word, _, box), (_, _, next_box) in pairwise(words):
        position = max(position, text.find(word, position) + len(word))
        if text[position:].startswith(" "):
            word_right, next_left = box[1][0], next_box[0][0]
            next_position = len(text) - len(text[position:].lstrip())
            padding = min(_PADDING * height, max(0, next_left - word_right) / 2)
            xs_by_offset |= {position: word_right + padding, next_position: next_left - padding}
            if next_left - word_right > _MIN_COLUMN_GAP * height:
                breaks += (position, word_right + padding), (next_position, next_left - padding)
    xs_by_offset[len(text)] = right
    xs = np.interp(np.arange(len(text) + 1), list(xs_by_offset), list(xs_by_offset.values()))
    for (start, start_x), (end, end_x) in batched([*breaks, (len(text), right)], 2, strict=True):
        edges = ((xs[start : end + 1] - start_x) / max(end_x - start_x, 1)).clip(0, 1)
        part_corners = _slice_corners(corners, (start_x - left) / width, (end_x - left) / width)
        yield text[start:end], confidence, part_corners, tuple(edges.tolist())


def _slice_corners(corners: np.ndarray, start: float, end: float) -> np.ndarray:
    """Return the corners of the part of a line between two fractions of its width."""
    weights = np.array([start, end, end, start])[:, None]
    result: np.ndarray = corners[[0, 0, 3, 3]] * (1 - weights) + corners[[1, 1, 2, 2]] * weights
    return result


def _is_sideways(lines: list[TextLine]) -> bool:
    boxes = [line.box for line in lines]
    return sum(bottom - top for _, top, _, bottom in boxes) > 1.5 * sum(right - left for left, _, right, _ in boxes)


def _compute_confidence(lines: list[TextLine]) -> float:
    return sum(line.confidence for line in lines) / max(1, len(lines))


@cache
def _load_engine(*, detect_only: bool = False) -> Any:
    """Load RapidOCR with its default models, which are the ones in its wheel."""
    from rapidocr import RapidOCR

    parameters = {
        "Global.log_level": "critical",
        "Global.use_preprocess_img": False,  # These three would enlarge a narrow image past RECOGNITION_PIXELS.
        "Global.use_vertical_padding": False,
        "Det.limit_side_len": _MIN_SIDE_PIXELS,
        "Global.use_rec": not detect_only,
        "Global.return_word_box": True,
        "Global.text_score": 0.0,
        "Global.use_cls": False,  # It turns single lines over, which would hide that the page is upside down.
        "Rec.rec_batch_num": 1,  # A batch is padded to its longest line, which is slower on a CPU.
        "EngineConfig.onnxruntime.intra_op_num_threads": min(cpu.get_thread_count(), _MAX_THREADS),
    }
    return RapidOCR(params=parameters)
