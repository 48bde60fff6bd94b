from forensics.config.window_type import WindowType
from forensics.windows.entries import Range

LATEST = WindowType(
    name="latest",
    words="the latest, up to {duration} old",
    words_without_limit="the latest, of any age",
    select=lambda entries, definition: Range(entries.first_within(definition.duration).clip(min=entries.end - 1)),
    reaches_back=True,
)
