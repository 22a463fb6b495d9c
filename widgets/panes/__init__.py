"""The Python side of each pane. A new pane is a `Pane`, a script in static/panes/, and an entry here."""

from memlab.widgets.panes import faults, origins, ownership, stages, timeline
from memlab.widgets.session.requests import Pane

_IN_TAB_ORDER: list[type[Pane]] = [
    stages.IRPane,
    origins.OriginsPane,
    ownership.OwnershipPane,
    timeline.TimelinePane,
    faults.FaultsPane,
    stages.EditPane,
    stages.PassesPane,
    stages.ComparePane,
]
PANES = {pane.name: pane for pane in _IN_TAB_ORDER}
