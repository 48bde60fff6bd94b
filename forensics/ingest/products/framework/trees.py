"""Conversations that branch. Only the active branch is analysed, or every regenerated reply would be a repeat."""

from collections import defaultdict
from collections.abc import Iterator

from forensics.ingest.products.framework.product import NOT_A_MESSAGE, MessageRow
from forensics.ingest.products.framework.rows import epoch_seconds

NIL_UUID = "00000000-0000-0000-0000-000000000000"


def with_branches(nodes: list[MessageRow], current: str | None = None) -> Iterator[MessageRow]:
    """One conversation, parents first, with `active` set on the path through `current` or else to the latest leaf.

    Missing parents and cycles hide nothing: those rows stay active, where the check for broken chains sees them.
    """
    if not any(node.parent_id for node in nodes):
        yield from nodes
        return
    position = {node.id: index for index, node in reversed(list(enumerate(nodes))) if node.id}
    children: dict[int, list[int]] = defaultdict(list)
    roots: dict[str | None, list[int]] = defaultdict(list)  # by the parent that is not there
    for index, node in enumerate(nodes):
        (children[position[node.parent_id]] if node.parent_id in position else roots[node.parent_id]).append(index)

    unreached = set(range(len(nodes)))
    for siblings in roots.values():
        times = _times_below(siblings, nodes, children)
        unreached -= times.keys()
        chosen = position.get(current or "")
        candidates = _times_below([chosen], nodes, children) if chosen is not None and chosen in times else times
        step: int | None = max((times[index], index) for index in candidates if not children[index])[1]
        active = set()
        while step is not None:
            active.add(step)
            step = position.get(nodes[step].parent_id or "")
        parents: dict[str | None, str | None] = {}  # of items that are not messages, whose children move up
        for index in times:
            node = nodes[index]
            parent = parents.get(node.parent_id, node.parent_id)
            if node.role == NOT_A_MESSAGE and node.id:
                parents[node.id] = parent
            yield node._replace(parent_id=parent, active=index in active)
    yield from (nodes[index] for index in sorted(unreached))


def _times_below(tops: list[int], nodes: list[MessageRow], children: dict[int, list[int]]) -> dict[int, float]:
    """The time of each node from these down, parents first. A node with none has its parent's."""
    times = {}
    pending = [(index, 0.0) for index in reversed(tops)]
    while pending:
        index, inherited = pending.pop()
        times[index] = epoch_seconds(nodes[index].created_at) or inherited
        pending += [(child, times[index]) for child in reversed(children[index])]
    return times
