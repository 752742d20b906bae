"""Fit Platt scaling of BLIP's answer probability on DAQUAR."""

from askspan.answering.executor import run_tasks
from askspan.linear.model import LinearModel, log_odds
from askspan.registry import ModelRegistry
from askspan.skills.visual.image_input import load_image
from askspan.skills.visual.photograph import PARAMETERS_PATH, is_correct
from fitting.config import FittingConfig
from fitting.visual.dataset import load_cases_by_image

IMAGE_COUNT = 45
"""Encoding an image takes most of the time, so this many images with the most questions are used."""


def run_step(config: FittingConfig) -> None:
    model, cases_by_image = ModelRegistry().get_blip(), load_cases_by_image(config.data_directory, "fit")
    rows, labels = [], []
    for image in sorted(cases_by_image, key=lambda image: -len(cases_by_image[image]))[:IMAGE_COUNT]:
        states, examples = model.encode_image(load_image(image).image), [case.example for case in cases_by_image[image]]
        generated = run_tasks(model.generate_answers(example.question, states) for example in examples)
        for example, (best, *_) in zip(examples, generated, strict=True):
            rows.append({"slope": log_odds(best.probability)})
            labels.append(is_correct(best.text, example.golds))
    print(f"{len(labels)} questions, {sum(labels)} correct")
    config.save_models(PARAMETERS_PATH, LinearModel.fit(rows, labels, l2=0.1))
