"""The types that have no range of their own."""

from forensics.config.window_type import WindowType

HISTORY = WindowType(name="history", words="counts the history's rows", reads="messages", follows_history=True)
NOTHING = WindowType(name="nothing", words="carries nothing over")
UNKNOWN = WindowType(name="unknown", words="not known for this app", is_known=False)
