"""Why did it say that?"""

import streamlit as st

from forensics.ui.explain.answer import show_answer
from forensics.ui.explain.details import show_diff, show_fact, show_grid
from forensics.ui.explain.finder import chosen_row
from forensics.ui.explain.handover import show_handover
from forensics.ui.shell import linked
from forensics.ui.shell.place import step_buttons
from forensics.ui.shell.sidebar import current_analysis
from forensics.ui.widgets.markup import heading
from forensics.ui.widgets.model_view import show_model_view

heading("Explain a reply", "Whether the app sent the model the right conversation, and if not, what to change.")
analysis = current_analysis()
reply_box, fact_box = st.columns([3, 2])
with reply_box:
    text = linked.text("The bad reply", "text", placeholder="Paste some of its words, or its id")
with fact_box:
    about = linked.text("What should it have known?", "about", placeholder="Optional, such as: allergic to peanuts")

if row := chosen_row(analysis, text):
    explanation = analysis.explainer.explain(row["key"], about)
    turn = explanation.turn
    show_answer(explanation)
    with st.container(horizontal=True):
        step_buttons(analysis, analysis.explainer.turns_beside(turn), turn["key"])

    views = {"fact": "Where the fact went"} if explanation.fact else {}
    views |= {"rows": "Requests against rows", "changes": "Since the last turn", "sent": "What was sent"}
    is_recorded = explanation.view.basis == "recorded"
    view = linked.view(views | {"share": "Hand it over"}, None if explanation.fact or is_recorded else "sent")
    if view == "fact":
        show_fact(explanation)
    elif view == "rows":
        show_grid(analysis, explanation)
    elif view == "changes":
        show_diff(explanation)
    elif view == "sent":
        show_model_view(analysis, turn["key"])
    else:
        show_handover(analysis, explanation)
