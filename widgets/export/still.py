"""A widget's last picture, as a second output that is saved with the notebook.

A widget lives only as long as its kernel. The picture is plain HTML, so it is there after a reload, in a
notebook that is opened later and in an exported page. Its style sheet hides it while the widget is on show.
"""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import ipywidgets
from IPython.core.getipython import get_ipython
from IPython.display import display

from memlab.widgets.draw.assets import static_text
from memlab.widgets.draw.svg import Picture

SVG = "image/svg+xml"
_SMALLEST_FIT = 0.8  # a picture that is wider still scrolls
_NOTICE = "<b>Last picture.</b> This view is not running. Run the cells again to go on."


class KeepsStill:
    """A mixin for widgets that leave a picture behind, when displayed alone or in a box."""

    def still_html(self) -> str:
        """The picture, with no script."""
        raise NotImplementedError

    def still_svg(self) -> str:
        """The picture for formats that have no HTML, such as PDF, if there is one."""
        return ""

    def refresh_still(self) -> None:
        """Replace the picture in each output that shows this widget."""
        for still in list(self._stills):
            still.refresh()

    @cached_property
    def _stills(self) -> set[_Still]:
        return set()

    def _ipython_display_(self) -> None:
        _display_with_still(self)


def image(picture: Picture, description: str) -> str:
    """HTML for a picture that follows the page's theme, and shows in an untrusted notebook too."""
    encoded = b64encode(picture.document(themed=True).encode()).decode()
    least = _SMALLEST_FIT * (picture.width or 0)
    return f'<img alt="{description}" style="min-width:{least:.0f}px" src="data:{SVG};base64,{encoded}">'


class _Still:
    """The output that holds the pictures of a widget and of those inside it."""

    def __init__(self, widget: Any) -> None:
        self._widget = widget
        self._bundle = self._draw()
        self._output = display(self._bundle, raw=True, display_id=True)  # type: ignore[no-untyped-call]

    def refresh(self, _: object = None) -> None:
        if (bundle := self._draw()) != self._bundle:
            self._bundle = bundle
            self._output.update(bundle, raw=True)

    def _draw(self) -> dict[str, str]:
        parts = list(_parts(self._widget))
        for box in (part for part in parts if isinstance(part, ipywidgets.Box)):
            box.observe(self.refresh, "children")
        keepers = [part for part in parts if isinstance(part, KeepsStill)]
        for keeper in keepers:
            keeper._stills.add(self)
        model = self._widget.model_id
        style = static_text("theme.css") + static_text("still/still.css").replace("MODEL", model)
        html = (
            f'<style>{style}</style><div class="ml-still ml-still-{model} tex2jax_ignore">'
            f'<p class="ml-still-notice">{_NOTICE}</p>{"".join(each.still_html() for each in keepers)}</div>'
        )
        svg = next(filter(None, (keeper.still_svg() for keeper in keepers)), "")
        return {"text/plain": "", "text/html": html, **({SVG: svg} if svg else {})}


def _parts(widget: Any) -> Iterator[Any]:
    yield widget
    for child in getattr(widget, "children", ()):
        yield from _parts(child)


def _display_with_still(widget: Any) -> None:
    widget.add_class(f"ml-live-{widget.model_id}")
    bundle = widget._repr_mimebundle_(exclude=[SVG])
    data, metadata = bundle if isinstance(bundle, tuple) else (bundle, {})
    display(data, metadata=metadata, raw=True)  # type: ignore[no-untyped-call]
    _Still(widget)


def _display_box(box: Any) -> None:
    if hasattr(box, "_ipython_display_"):
        box._ipython_display_()
    elif any(isinstance(part, KeepsStill) for part in _parts(box)):
        _display_with_still(box)
    else:
        raise NotImplementedError  # IPython then displays the box as it would have


_shell: Any = get_ipython()
if _shell:
    _shell.display_formatter.ipython_display_formatter.for_type(ipywidgets.Box, _display_box)
