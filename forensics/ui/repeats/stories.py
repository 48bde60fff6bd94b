"""Repeats as evidence: the original beside the repeat, and runs of stuck replies."""

import json
from typing import Any

import streamlit as st
from markupsafe import Markup

from forensics.analysis import Analysis
from forensics.config.durations import in_words
from forensics.config.wording import counted, seen_in_words
from forensics.results import FindingSet, Side
from forensics.ui.shell import linked
from forensics.ui.widgets.bubbles import bubble, side_by_side
from forensics.ui.widgets.finding_card import finding_card
from forensics.ui.widgets.marking import marked
from forensics.ui.widgets.markup import badge, excerpt, link, muted, row_link, row_links, show, table, user_link, when

_CARDS_PER_PAGE = 6
_ROWS_PER_PAGE = 15
_RUN_ROWS_SHOWN = 3


def show_finding(analysis: Analysis, finding: dict[str, Any]) -> None:
    with st.container(border=True):
        if finding["kind"] in analysis.repeats.repeat_kinds:
            show(_repeat(analysis, finding))
        elif finding["kind"] == "stuck_reply":
            show(_run(analysis, finding))
        else:
            finding_card(analysis, finding)


def show_stories(analysis: Analysis) -> None:
    st.caption("A sentence that comes back several times is shown once.")
    offset = linked.offset(analysis.repeats.story_count(), _CARDS_PER_PAGE)
    for story in analysis.repeats.stories(_CARDS_PER_PAGE, offset).to_dicts():
        show_finding(analysis, story)


def show_findings(analysis: Analysis, findings: FindingSet) -> None:
    for finding in findings.frame(_CARDS_PER_PAGE, linked.offset(findings.count(), _CARDS_PER_PAGE)).to_dicts():
        show_finding(analysis, finding)


def show_templates(analysis: Analysis, findings: FindingSet) -> None:
    rows = []
    for finding in findings.frame(_ROWS_PER_PAGE, linked.offset(findings.count(), _ROWS_PER_PAGE)).to_dicts():
        details = json.loads(finding["details"])
        first = analysis.repeats.stock_phrase(finding["key"])
        rows.append(
            [excerpt(first.sentence), finding["count"], details["conversations"], row_link(first.reply["id"], finding)]
        )
    show(table(["Stock phrase", "Times sent again", "Conversations", "First repeat"], rows))


def _title(analysis: Analysis, finding: dict[str, Any], *badges: Markup) -> Markup:
    title = link(analysis.kinds[finding["kind"]].title, "findings", finding=finding["id"])
    return Markup("<p style='margin-bottom:0.4rem'><b>{}</b> {} &nbsp;{} &nbsp;{}</p>").format(
        title, Markup(" ").join(badges), user_link(finding), muted(when(finding["at"]))
    )


def _repeat(analysis: Analysis, finding: dict[str, Any]) -> Markup:
    details = json.loads(finding["details"])
    original, repeat = analysis.repeats.sides(finding)
    likeness = "of the words shared" if details["method"] == "words" else "alike in meaning"
    facts = [counted(details["replies_back"], "reply", "replies") + " later"]
    if details["distance_s"] is not None:
        facts[0] = f"{in_words(details['distance_s'])} and {facts[0]}"
        facts.append("in another session" if details["crossed_boundary"] else "in the same session")
    facts.append(f"{details['score']:.0%} {likeness}")
    tone = {True: "assistant", False: "stale", None: "neutral"}[details["could_see"]]
    seen = seen_in_words(details["could_see"], details["seen_basis"])
    badges = [badge("visibility unknown" if details["could_see"] is None else f"the model {seen}", tone)]
    again = Markup()
    if (times := finding.get("times", 1)) > 1:
        badges.insert(0, badge(f"served again {times:,} times", "stale"))
        more = times - 1 - len(finding["later_ids"])
        again = muted("It came back again in ") + row_links(finding["later_ids"], finding)
        again += muted(f" and {more:,} more") if more else ""
    columns = _side("Original", original, repeat), _side("Repeat", repeat, original)
    described = Markup("<p style='margin-bottom:0.4rem'>{}</p>").format(" · ".join(facts))
    return _title(analysis, finding, *badges) + described + side_by_side(*columns) + again


def _side(label: str, side: Side, other: Side) -> Markup:
    content = side.reply["content"]
    prompt = bubble(side.prompt, clipped=True) if side.prompt else Markup()
    text = marked(content, side.shared_spans(other))
    return muted(label) + prompt + bubble(side.reply, text=text)


def _run(analysis: Analysis, finding: dict[str, Any]) -> Markup:
    position = json.loads(finding["details"])["sentence"]
    sides = [analysis.repeats.side(key, position) for key in finding["message_keys"][:_RUN_ROWS_SHOWN]]
    columns = []
    for number, side in enumerate(sides, 1):
        content, sentence = side.reply["content"], sides[0].sentence
        # The other rows may hold the sentence at another position.
        columns.append(
            _side(
                f"Reply {number}", Side(side.reply, side.prompt, sentence if sentence in content else content), sides[0]
            )
        )
    rest = finding["message_ids"][_RUN_ROWS_SHOWN:]
    tone = "stale" if finding["severity"] == "high" else "neutral"
    badges = [badge(f"{finding['count']:,} replies running", tone)]
    if finding["severity"] != "high":
        badges.append(badge("only a greeting or sign-off"))
    later = muted("It goes on in ") + row_links(rest, finding) if rest else Markup()
    return _title(analysis, finding, *badges) + side_by_side(*columns) + later
