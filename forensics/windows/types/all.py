from forensics.config.window_type import WindowType
from forensics.windows.entries import Range

ALL = WindowType(
    name="all", words="everything so far", select=lambda entries, _: Range(entries.start), reaches_back=True
)
