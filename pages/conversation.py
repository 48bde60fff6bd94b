"""Read what happened."""

import streamlit as st

from forensics.charts.activity import activity_figure
from forensics.ui.conversation.transcript import show_transcript
from forensics.ui.conversation.word_origins import show_origins, show_trace
from forensics.ui.shell import linked
from forensics.ui.shell.place import addressed_row, choose_stream, clickable_chart, first_to_look_at
from forensics.ui.shell.sidebar import current_analysis
from forensics.ui.widgets.bubbles import bubble
from forensics.ui.widgets.markup import heading, notice, show, zone
from forensics.ui.widgets.model_view import show_model_view
from forensics.ui.widgets.profile_editor import fix_switches
from forensics.ui.widgets.search import show_matching_rows

SHOWN_WHOLE = 10
VIEWS = {
    "transcript": "Transcript",
    "model": "What the model saw",
    "origins": "Where did this come from?",
    "trace": "Who said it first?",
    "search": "Search",
}

heading("Conversation", "Read what happened, with sessions, ledger writes and findings in place.")
analysis = current_analysis()
row = addressed_row(analysis)
stream = choose_stream(analysis, st.container(horizontal=True, vertical_alignment="bottom"))
findings = analysis.findings_of_stream(stream)
selected = row["key"] if row else first_to_look_at(findings)
key = analysis.reader.last_page(stream) if selected is None else selected
is_short = stream["end_key"] - stream["first_key"] <= SHOWN_WHOLE
transcript = analysis.reader.transcript(stream["first_key"] if is_short else key)
timeline_slot = st.container()

view = linked.view(VIEWS)
if findings is None and view == "transcript":
    st.caption("Findings appear here once the case has been scanned, which the Overview page does.")
on_page = transcript.rows.filter(key=key).row(0, named=True)
replies = transcript.rows.filter(role="assistant")["key"]

if view == "transcript":
    show_transcript(analysis, transcript, findings, selected)
elif view == "model" and on_page["turn"] is not None:
    show(bubble(analysis.row(on_page["turn"]), clipped=True))
    fix_switches(analysis)
    show_model_view(analysis, on_page["turn"])
elif view == "model":
    notice("Choose a user's turn in the transcript or on the timeline.")
elif view == "origins" and (reply := next((later for later in replies if later >= key), None)) is not None:
    show_origins(analysis, reply)
elif view == "origins":
    notice("Choose a reply in the transcript or on the timeline.")
elif view == "trace":
    show_trace(analysis, stream["user_id"])
elif text := linked.text("Search this conversation", "search", type="search"):
    show_matching_rows(analysis, text, range(stream["first_key"], stream["end_key"]))

if analysis.case.info.has_times:
    with timeline_slot:
        worth_a_look = findings and findings.where(grade=["observed", "suspect"], key=transcript.nearby["key"])
        flagged = set(worth_a_look.frame()["key"]) if worth_a_look else set()
        figure = activity_figure(transcript.nearby, flagged, transcript.keys, selected, zone=zone())
        clickable_chart(analysis, figure, "The conversation's rows and sessions over time", f"activity-{key}")
        st.caption("Each band is a session, and long pauses are shortened. Click a point to go to its row.")
