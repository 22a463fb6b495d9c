"""What each op does to the order of work that runs beside the host: it starts, orders or awaits some."""

from memlab.semantics.ordering.facts import Ordering
from memlab.semantics.ordering.index import Orderings

__all__ = ["Ordering", "Orderings"]
