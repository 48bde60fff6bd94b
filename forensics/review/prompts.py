from forensics.review.annotations import CapturedPrompts

__all__ = ["CapturedPrompts"]
