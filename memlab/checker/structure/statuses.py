"""The statuses that an allocation can have, besides STACK and the name of the allocator that made it."""

ABSENT = "(absent)"  # never made on this path, or not followed in this scenario
DEAD = "(dead)"
LENT = "(lent)"  # an entry argument that a manual free may take
EXPOSED = "(exposed)"  # alive, and referred to from somewhere that is not followed
EXPOSED_STACK = "(exposed stack)"
KEPT = "(kept)"  # exposed to an op whose contract says that it stays reachable, so it cannot leak
