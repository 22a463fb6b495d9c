"""The workbench and its single views, for Jupyter. docs/workbench.md is the manual."""

from memlab.widgets.base import View
from memlab.widgets.exercise import ExerciseView
from memlab.widgets.gallery import Gallery
from memlab.widgets.magic import load_ipython_extension
from memlab.widgets.views import (
    Compare,
    FaultView,
    IRView,
    OriginGraph,
    OwnershipView,
    Stepper,
    Timeline,
    Workbench,
)

__all__ = [
    "Compare",
    "ExerciseView",
    "FaultView",
    "Gallery",
    "IRView",
    "OriginGraph",
    "OwnershipView",
    "Stepper",
    "Timeline",
    "View",
    "Workbench",
    "load_ipython_extension",
]
