"""What the panes have in common that show a picture drawn in Python, a page at a time."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Protocol, cast

from memlab.widgets.draw.svg import Picture, stacked, text_lines
from memlab.widgets.session.requests import Answer, Ask, Focus, Inputs, Pane, Request, Table


class PictureModel(Protocol):
    """`page_index` lists the ids on each page. An entry of the legend is a glyph, its style and its words."""

    def page_index(self) -> list[list[int]]: ...
    def picture(self, page: int) -> Picture: ...
    def caption(self, page: int) -> str: ...
    def legend(self, page: int) -> list[tuple[str, str, str]]: ...
    def to_frame(self) -> Table: ...


class PicturePane(Pane):
    """`empty` is shown in place of a blank picture. `follows_runs` says whether inputs change it."""

    script = "picture.js"
    empty = "This function has no buffers."
    follows_runs = False

    @abstractmethod
    def model(self, stage: int, function: str, inputs: Inputs) -> PictureModel: ...

    def answer_picture(self, name: str, *details: Any) -> Answer:
        return cast(PicturePane, self.session.panes[name]).page(*details)

    def answer_svg(self, name: str, *details: Any) -> Answer:
        return {"text": cast(PicturePane, self.session.panes[name]).captioned(*details).document()}

    def page(self, stage: int, function: str, page: int, inputs: Inputs) -> Answer:
        model = self.model(stage, function, inputs)
        pages = model.page_index()
        page = min(page, len(pages) - 1)
        answer = {"page": page, "pages": pages, "empty": self.empty, **model.picture(page)._asdict()}
        return {**answer, "caption": model.caption(page), "legend": model.legend(page)}

    def captioned(self, stage: int, function: str, page: int, inputs: Inputs) -> Picture:
        """A page with its heading and its legend."""
        model = self.session.main.model(stage)
        answer = self.page(stage, function, page, inputs)
        picture = Picture(*(answer[field] for field in Picture._fields))
        name = model.function_names[model.function(function)]
        caption = answer["caption"] if picture.body else self.empty
        room = max(picture.width or 900, 560)
        legend = "   ".join(f"{glyph} {words}" for glyph, _, words in answer["legend"] if picture.body)
        heading = text_lines([(f"@{name} · {model.stage.name} · {caption}", "ml-bold")], room, wrap=True)
        return stacked([heading, picture, text_lines([(legend, "ml-dim")], room, wrap=True)], room)

    def first_requests(self, focus: Focus, page: int = 0) -> list[Request]:
        inputs = focus.inputs if self.follows_runs else None
        return [["picture", self.name, focus.twin, focus.function, page, inputs]]

    def pack_stage(self, ask: Ask, focus: Focus) -> None:
        """Pictures are packed by function instead."""

    def pack_function(self, ask: Ask, focus: Focus) -> None:
        for page in range(1, len(ask(*self.first_requests(focus)).get("pages", ()))):
            ask(*self.first_requests(focus, page))

    def still(self, focus: Focus) -> list[Picture]:
        return [self.captioned(focus.stage, focus.function, 0, focus.inputs)]

    def to_frame(self, focus: Focus) -> Table:
        return self.model(focus.stage, focus.function, focus.inputs).to_frame()
