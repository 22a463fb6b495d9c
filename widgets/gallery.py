"""The sample programs, to pick from."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING, Any

import ipywidgets
import traitlets

from memlab.course import catalogue
from memlab.errors import InputError
from memlab.program import Program
from memlab.samples import sample
from memlab.widgets.views import Workbench

if TYPE_CHECKING:
    import pandas as pd


class Gallery(ipywidgets.VBox):  # type: ignore[misc]
    """Opens on a sample or a topic. `name` follows the user's pick, and `view` is its workbench."""

    children: Any
    name = traitlets.Unicode()

    def __init__(self, start: str = "one_buffer_many_names") -> None:
        self._samples = catalogue()
        topics = list(dict.fromkeys(each.topic for each in self._samples.values()))
        self._topics = ipywidgets.ToggleButtons(options=topics, style={"button_width": "auto"})
        self._names = ipywidgets.Select(rows=7, layout={"flex": "none", "width": "230px"})
        self._caption = ipywidgets.HTML(layout={"flex": "1", "margin": "0 12px"})
        self._picker = [self._topics, ipywidgets.HBox([self._names, self._caption])]
        self._following = False
        super().__init__()
        self._topics.observe(self._pick, "value")
        self._names.observe(self._pick, "value")
        self.name = start

    def __repr__(self) -> str:
        return f"<Gallery of {len(self._samples)} samples: {self.name}>"

    @property
    def program(self) -> Program:
        return self.view.trace[0].program

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._samples.values()).drop(columns="path")

    @traitlets.validate("name")
    def _name_sample(self, proposal: Any) -> str:
        for each in self._samples.values():
            if proposal.value in (each.name, each.topic):
                return each.name
        choices = ", ".join([*self._topics.options, *self._samples])
        raise InputError(f"there is no topic or sample '{proposal.value}'; choose from {choices}")

    def _pick(self, change: Any) -> None:
        if not self._following and change.new:
            self.name = change.new

    @traitlets.observe("name")
    def _show(self, _: Any) -> None:
        picked = self._samples[self.name]
        self._following = True
        self._topics.value = picked.topic
        names = [each.name for each in self._samples.values() if each.topic == picked.topic]
        self._names.options = [(name.replace("_", " "), name) for name in names]
        self._names.value = picked.name
        self._following = False
        self._caption.value = (
            f'<p class="tex2jax_ignore" style="line-height:1.5;margin:0 0 8px">{escape(picked.shows)}</p>'
            f'<code>memlab.sample("{escape(picked.name)}")</code>'
        )
        earlier = self.children[len(self._picker) :]
        self.view = Workbench(sample(picked.name), deallocate=picked.topic != "faults")
        self.children = [*self._picker, self.view]
        for view in earlier:
            view.close()
