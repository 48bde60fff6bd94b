"""Which users and dates to report on."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


def naive_utc(moment: datetime) -> datetime:
    """A time as the case stores it. One with no zone is taken as UTC."""
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Narrows what is reported, never the history that a rule looks back on. `until` is exclusive."""

    user: str | None = None
    tenant: str | None = None
    conversation: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def condition(self, time_column: str | None = None) -> tuple[str, dict[str, object]]:
        """SQL over user_id, tenant_id, conversation_id and the given time column, with its parameters."""
        tests: dict[str, tuple[str, object]] = {
            "only_user": ("user_id =", self.user),
            "only_tenant": ("tenant_id =", self.tenant),
            "only_conversation": ("conversation_id =", self.conversation),
        }
        if time_column:
            tests["since"] = (f"{time_column} >=", self.since and naive_utc(self.since))
            tests["until"] = (f"{time_column} <", self.until and naive_utc(self.until))
        given = {name: test for name, test in tests.items() if test[1] is not None}
        sql = " AND ".join(f"{comparison} ${name}" for name, (comparison, _) in given.items())
        return sql or "true", {name: value for name, (_, value) in given.items()}

    def overlaps(self, start: "pl.Expr", end: "pl.Expr") -> "pl.Expr":
        """Whether a stretch of time touches the selected dates."""
        test = start.is_null() | start.is_not_null()
        if self.since:
            test &= end >= naive_utc(self.since)
        if self.until:
            test &= start < naive_utc(self.until)
        return test


EVERYTHING = Selection()
