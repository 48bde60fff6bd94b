from forensics.ingest.fields.guessing import guess_mapping

__all__ = ["guess_mapping"]
