from forensics.config.window_type import WindowType
from forensics.windows.entries import Range

SESSION = WindowType(name="session", words="this session only", select=lambda entries, _: Range(entries.boundary))
