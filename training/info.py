"""`zb info` for runs and recipes."""

from pathlib import Path
from typing import Any

from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.recipe import load_recipe, shipped
from zb_training.run import Run


def describe(what: str) -> dict[str, Any]:
    """Return the metadata of a run, or the size and settings of a recipe."""
    if what not in shipped("recipes") and Path(what).is_dir():
        return Run.open(Path(what)).load()[1].model_dump()
    recipe = load_recipe(what)
    return {
        "recipe": recipe.name,
        "parameters": MaskRcnn(recipe, classes=1).parameter_count,
        "classes": [],  # They come from the data. The parameters are counted for one.
        "input_size": recipe.input_size,
        "provenance": None,
        "settings": recipe.model_dump(mode="json"),
    }
