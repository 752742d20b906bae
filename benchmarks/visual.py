"""Compare answers about photographs with transformers' `generate`, on a sample of the images of DAQUAR's report split.

python -m benchmarks.visual DATA IMAGE_COUNT

Times are CPU time. Both systems encode each image once, and askspan also runs OCR to tell a page from a photograph.
"""

import sys
from pathlib import Path
from random import Random
from statistics import median
from time import process_time
from typing import Any

import torch
from PIL import Image
from transformers import BlipForQuestionAnswering, BlipProcessor

import askspan
from askspan.evaluation.image_questions import score_image_answers
from askspan.evaluation.metrics.statistics import estimate_mean
from askspan.runtime import hub
from askspan.runtime.checkpoint import load_pretrained
from fitting.data.splits import sample_up_to
from fitting.visual.dataset import load_cases_by_image


class TransformersBlip:
    """transformers' `generate`, with the output of the image encoder cached for the last image."""

    def __init__(self) -> None:
        self._processor = BlipProcessor.from_pretrained(hub.resolve_model_path(hub.VISION_MODEL))
        self._model = load_pretrained(BlipForQuestionAnswering, hub.VISION_MODEL)
        self._encode_image = self._model.vision_model.forward
        self._outputs: dict[Path, Any] = {}

    def generate_answer(self, question: str, image: Path) -> str:
        inputs = self._processor(Image.open(image), question, return_tensors="pt")
        with torch.inference_mode():
            if image not in self._outputs:
                self._outputs = {image: self._encode_image(inputs["pixel_values"])}
            self._model.vision_model.forward = lambda **_: self._outputs[image]
            return str(self._processor.decode(self._model.generate(**inputs)[0], skip_special_tokens=True))


def main(data_directory: Path, image_count: int) -> None:
    groups = sample_up_to(list(load_cases_by_image(data_directory, "report").values()), image_count, Random(0))
    engine, reference = askspan.open(device="cpu"), TransformersBlip()
    engine.ask_image("what is this", Image.new("RGB", (64, 64)))
    results, agreements = [], []
    seconds: dict[tuple[str, str], list[float]] = {}
    for cases in groups:
        for index, case in enumerate(cases):
            start_time = process_time()
            answer = engine.ask_image(case.example.question, case.image)
            middle_time = process_time()
            expected = reference.generate_answer(case.example.question, case.image)
            position = "later" if index else "first"
            seconds.setdefault(("transformers", position), []).append(process_time() - middle_time)
            seconds.setdefault(("askspan", position), []).append(middle_time - start_time)
            results.append((case, answer))
            agreements.append([candidate.text for candidate in answer.candidates[:1]] == [expected])
    print(f"{len(results)} questions on {len(groups)} images")
    print(f"agreement: {sum(agreements)} of {len(agreements)}, {estimate_mean(agreements)}")
    for name, value in score_image_answers(results).items():
        print(f"{name}: {value}")
    for (system, position), values in sorted(seconds.items()):
        print(f"{system}, {position} question on an image: median {1000 * median(values):.0f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
