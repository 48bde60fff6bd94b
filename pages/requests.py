"""Check what was sent."""

from forensics.ui.requests.memory_what_if import NEEDS_RETRIEVALS, show_memory
from forensics.ui.requests.request_log import NEEDS_REQUESTS, show_sent, show_window
from forensics.ui.shell import linked
from forensics.ui.shell.address import set_parameters
from forensics.ui.shell.place import addressed_row
from forensics.ui.shell.sidebar import current_analysis
from forensics.ui.widgets.markup import heading, notice

VIEWS = {"sent": "Stored beside sent", "window": "Window size", "memory": "Memory"}

heading("Requests and memory", "Check what the model was really sent, and which memories kept coming back.")
analysis = current_analysis()
row = addressed_row(analysis)
key = row["key"] if row else None
has_requests, has_retrievals = analysis.sent.has_requests(), analysis.case.info.has_rows("retrievals")

is_about_memory = has_retrievals and (not has_requests or analysis.memory.starts_streak(key))
view = linked.view(VIEWS, "memory" if is_about_memory else "sent")
set_parameters(view=view)  # or moving to another turn could change it

if view == "memory" and has_retrievals:
    show_memory(analysis, key)
elif view == "memory":
    notice(NEEDS_RETRIEVALS)
elif not has_requests:
    notice(NEEDS_REQUESTS)
elif view == "window":
    show_window(analysis)
else:
    show_sent(analysis, key)
