from forensics.review.annotations import Mark, Marks

__all__ = ["Mark", "Marks"]
