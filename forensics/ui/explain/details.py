"""Below the answer: the whole conversation, what changed since the last turn, and the way of a fact."""

import difflib
import re

from markupsafe import Markup

from forensics.analysis import Analysis
from forensics.charts.request_grid import request_grid_figure
from forensics.results import Difference, Explanation
from forensics.ui.shell.address import parameter, place
from forensics.ui.shell.place import clickable_chart
from forensics.ui.widgets.bubbles import bubble
from forensics.ui.widgets.markup import badge, excerpt, link, muted, notice, row_link, show, table, verbatim

_MOST_DIFFERENCES = 60
_MOST_WORDS = 3000
_KEPT_WORDS = 12  # of what did not change, either side of a change
_TONES = {"added": "current", "dropped": "stale", "rewritten": "intended", "summarised": "intended"}
_HELD = {
    "row": ("current", "The row itself was sent"),
    "elsewhere": ("current", "Its words were in a later row"),
    "summary": ("intended", "Its words were in a summary or the system prompt"),
    "no": ("stale", "Not in the request"),
    None: ("neutral", "Unknown"),
}


def show_grid(analysis: Analysis, explanation: Explanation) -> None:
    key = explanation.turn["key"]
    if (grid := analysis.explainer.grid(key)) is None:
        notice("This picture is drawn from requests, and none of this conversation is known.")
        return
    figure = request_grid_figure(grid, key)
    clickable_chart(analysis, figure, "Which stored rows each request carried", f"request-grid-{key}")
    if grid.is_cut:
        show(muted("Only the part of the conversation around this turn is drawn."))


def show_diff(explanation: Explanation) -> None:
    if (diff := explanation.diff) is None:
        notice("There is nothing to compare: this is a first turn, or one of the two requests is not known.")
        return
    cells = (
        [
            badge(each.what, _TONES[each.what]),
            row_link(each.message.id, explanation.turn) if each.message.id else "",
            each.message.role,
            len(each.before.content) if each.before else "",
            len(each.after.content) if each.after else "",
            _changed_text(each),
        ]
        for each in diff.differences[-_MOST_DIFFERENCES:]
    )
    notes = [diff.summary]
    if explanation.view.basis == "rebuilt":
        notes.append("Both are rebuilt from the profile.")
    if len(diff.differences) > _MOST_DIFFERENCES:
        notes.append(f"The last {_MOST_DIFFERENCES} changes are listed.")
    show(" ".join(notes), table(["Change", "Row", "Role", "Size before", "Size now", "Text"], cells))


def show_fact(explanation: Explanation) -> None:
    if (fact := explanation.fact) is None:
        return
    show(fact.summary)
    if fact.given is None:
        return
    runs = fact.turns.group_by(run=fact.turns["held"].rle_id(), maintain_order=True).agg("held", "message_id")
    cells = (
        [badge(_HELD[held[0]][1], _HELD[held[0]][0]), len(ids), *(_turn(explanation, ids[end]) for end in (0, -1))]
        for held, ids in runs["held", "message_id"].rows()
    )
    show(bubble(fact.given, clipped=True), table(["In the request", "Turns", "From", "To"], cells))


def _turn(explanation: Explanation, message_id: str) -> Markup:
    return link(excerpt(message_id, 24), "explain", **place(explanation.turn, message_id), about=parameter("about"))


def _changed_text(difference: Difference) -> Markup:
    if not (difference.before and difference.after):
        return excerpt(difference.message.content, 200)
    old, new = (re.findall(r"\S+\s*", sent.content) for sent in (difference.before, difference.after))
    shown = Markup()
    matcher = difflib.SequenceMatcher(None, old[:_MOST_WORDS], new[:_MOST_WORDS])
    for change, old_start, old_end, start, end in matcher.get_opcodes():
        words = new[start:end]
        if change != "equal":
            shown += Markup("<del>{}</del><mark>{}</mark>").format("".join(old[old_start:old_end]), "".join(words))
        elif len(words) > 2 * _KEPT_WORDS:
            shown += "".join([*words[:_KEPT_WORDS], "… ", *words[-_KEPT_WORDS:]])
        else:
            shown += "".join(words)
    is_cut = max(len(old), len(new)) > _MOST_WORDS
    return verbatim(shown) + (muted(f"Only the first {_MOST_WORDS:,} words are compared.") if is_cut else "")
