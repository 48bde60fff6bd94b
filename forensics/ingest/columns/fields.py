from forensics.ingest.fields.names import known_names, squashed

__all__ = ["known_names", "squashed"]
