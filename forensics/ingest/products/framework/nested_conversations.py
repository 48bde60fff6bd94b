from forensics.ingest.reshaping.nested_conversations import owner_columns

__all__ = ["owner_columns"]
