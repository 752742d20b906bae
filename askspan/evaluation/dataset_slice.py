"""Load the requested slice of each data file."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from askspan.errors import InputError
from askspan.evaluation import data, formats
from askspan.evaluation.data import Example
from askspan.evaluation.image_questions import ImageCase, is_image_record, parse_image_cases
from askspan.evaluation.metrics.robustness import map_to_original_ids


@dataclass(frozen=True, slots=True, kw_only=True)
class DatasetSlice:
    """The selected rows of one file: span `examples`, classification `cases`, or `image_cases`."""

    name: str
    path: Path
    examples: Sequence[Example] = ()
    cases: Sequence[formats.Case] = ()
    image_cases: Sequence[ImageCase] = ()


def load_slices(
    paths: Sequence[Path], skips: Sequence[int] = (), limits: Sequence[int] = (), sample: int = 0, seed: int = 0
) -> list[DatasetSlice]:
    """Load a slice of each file. `skips` and `limits` apply to all files or per file. `sample=0` keeps all."""
    if len(set(paths)) < len(paths):
        raise InputError("The same data file is listed twice.")
    names_are_unique = len({path.name for path in paths}) == len(paths)
    slices = []
    skips, limits = _expand_per_file(skips, "skip", paths), _expand_per_file(limits, "limit", paths)
    for path, skip, limit in zip(paths, skips, limits, strict=True):
        rows = list(islice(data.read_records(path), skip + limit if limit else None))
        if not rows:
            raise InputError(f"{path} contains no questions.")
        if len(rows) <= skip:
            raise InputError(f"{path} has {len(rows):,} questions, so skipping {skip:,} leaves none.")
        name = path.name if names_are_unique else str(path)
        if is_image_record(rows[0][1]):
            image_cases = parse_image_cases(_sample_items(rows[skip:], sample, seed), path.parent)
            slices.append(DatasetSlice(name=name, path=path, image_cases=image_cases))
        elif formats.is_classification_file([record for _, record in rows]):
            cases = formats.parse_cases(_sample_items(rows[skip:], sample, seed))
            slices.append(DatasetSlice(name=name, path=path, cases=cases))
        else:
            examples = _sample_with_copies(data.parse_examples(rows)[skip:], sample, seed)
            slices.append(DatasetSlice(name=name, path=path, examples=examples))
    return slices


def _expand_per_file(values: Sequence[int], option: str, paths: Sequence[Path]) -> Sequence[int]:
    if len(values) not in {0, 1, len(paths)}:
        raise InputError(f"--{option} has {len(values)} values; expected 1, or 1 per file ({len(paths)}).")
    return values if len(values) == len(paths) else list(values or [0]) * len(paths)


def _sample_items[T](items: Sequence[T], count: int, seed: int) -> list[T]:
    """Sample `count` items without replacement, preserving their order."""
    indices = random.Random(seed).sample(range(len(items)), min(count or len(items), len(items)))
    return [items[index] for index in sorted(indices)]


def _sample_with_copies(examples: Sequence[Example], count: int, seed: int) -> list[Example]:
    """Sample original questions and keep their attacked copies, which worst-case F1 requires."""
    original_ids = map_to_original_ids(examples)
    clean_ids = [example.id for example in examples if example.id not in original_ids]
    sampled_ids = set(_sample_items(clean_ids, count, seed))
    return [example for example in examples if original_ids.get(example.id, example.id) in sampled_ids]
