"""Bring an export, see what was loaded, and manage the cases."""

from forensics.ui.load.case_list import show_kept_cases, show_samples
from forensics.ui.load.form import show_load_form
from forensics.ui.load.outcome import show_load_report
from forensics.ui.load.source_picker import choose_export
from forensics.ui.widgets.markup import heading

heading(
    "Load",
    "Bring an export of your chat table. If you have them, add the requests sent to the model, the memories it "
    "retrieved, and the ledger: what the app notes beside the chat, such as topics and things already said.",
)
if export := choose_export():
    show_load_form(export)
else:
    show_load_report()
    show_kept_cases()
    show_samples()
