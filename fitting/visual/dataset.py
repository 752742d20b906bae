"""Load DAQUAR (Malinowski and Fritz 2014). The first half of its lines is the report split."""

from itertools import groupby
from pathlib import Path
from typing import Literal

from askspan.evaluation.data import read_records
from askspan.evaluation.image_questions import ImageCase, parse_image_cases

DAQUAR_PATH = "visual/daquar.jsonl.xz"


def load_cases_by_image(data_directory: Path, split: Literal["fit", "report"]) -> dict[Path, list[ImageCase]]:
    rows = list(read_records(path := data_directory / DAQUAR_PATH))
    cases = parse_image_cases(rows[len(rows) // 2 :] if split == "fit" else rows[: len(rows) // 2], path.parent)
    return {image: list(group) for image, group in groupby(cases, lambda case: case.image)}
