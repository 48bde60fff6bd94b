"""The numbers that the checks use. A profile's [thresholds] table changes any of them."""

from pydantic import BaseModel, ConfigDict, Field


class Thresholds(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    depth_level: int = Field(default=8, ge=2)
    repeat_similarity: float = Field(default=0.7, gt=0, le=1)
    repeat_min_words: int = Field(default=5, ge=1)
    repeat_lookback_replies: int = Field(default=2000, ge=1)
    semantic_similarity: float = Field(default=0.78, gt=0, le=1)
    stock_phrase_users: int = Field(default=3, ge=2)
    stuck_replies: int = Field(default=3, ge=2)
    duplicate_within_s: float = Field(default=5.0, ge=0)
    memory_loop_turns: int = Field(default=4, ge=2)
    memory_cooldown_s: float = Field(default=7200.0, ge=0)
