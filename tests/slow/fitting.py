"""What the fitting checks share. Each trains on a little real data, and is scored on the same."""

import time
from contextlib import chdir

import fullpoint as fp
from fullpoint.settings import Experiment, Recipe
from fullpoint.training.job import train


def fit(name, data, folder, recipe, **settings):
    """The trained model, and a line on how it was trained. `settings` are those of its `Experiment`."""
    recipe = Recipe(optimizer="adamw", warmup=0.05, **recipe)
    experiment = Experiment(name=name, network=name, budget="fit", test="val", recipe=recipe, **settings)
    started = time.process_time()
    with chdir(folder):  # where its MLflow run goes
        train(experiment, data, out=folder / "model", checkpoints=folder)
    seconds, model = time.process_time() - started, fp.load(folder / "model", precision=experiment.precision)
    effort = f"{recipe.steps} steps in {seconds:.0f} s of CPU"
    return model, f"Fitting check of {name} ({model.device}, {model.precision}): {effort}."
