"""The Python side of each pane. A new pane is a `Pane`, a script in static/panes/, and an entry here."""

from memlab.widgets.panes import origins, ownership, stages
from memlab.widgets.panes.faults import pane as faults
from memlab.widgets.panes.memory import advice, source
from memlab.widgets.panes.timeline import pane as timeline
from memlab.widgets.session.requests import Pane

_IN_TAB_ORDER: list[type[Pane]] = [
    stages.IRPane,
    origins.OriginsPane,
    ownership.OwnershipPane,
    timeline.TimelinePane,
    source.SourcePane,
    advice.AdvicePane,
    faults.FaultsPane,
    stages.EditPane,
    stages.PassesPane,
    stages.ComparePane,
]
PANES = {pane.name: pane for pane in _IN_TAB_ORDER}
