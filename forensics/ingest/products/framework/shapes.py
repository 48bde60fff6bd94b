from forensics.ingest.reshaping.shapes import product_of, reshaped

__all__ = ["product_of", "reshaped"]
