from forensics.config.window_type import WindowType
from forensics.windows.entries import Range

TTL = WindowType(
    name="ttl",
    words="each kept for {duration}",
    select=lambda entries, definition: Range(entries.first_within(definition.duration)),
    needs="duration",
    reaches_back=True,
)
