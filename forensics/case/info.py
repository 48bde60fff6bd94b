"""What a case records about itself and its sources."""

from typing import Any, Literal

from pydantic import BaseModel


class SourceInfo(BaseModel):
    """One table of one file or database. `name` holds no folder and no password."""

    name: str
    size: int | None
    sha256: str | None
    table: str
    source_table: str | None = None  # the sheet or table inside the source
    product: str | None = None
    nested: bool = False  # its rows came out of a JSON list in each source row
    mapping: dict[str, str]
    joins: dict[str, str] = {}


class TableCounts(BaseModel):
    """loaded + skipped + rejected = read."""

    read: int
    loaded: int
    skipped: int
    rejected: int
    mapping: dict[str, str]


class Choices(BaseModel):
    """What the person said about the export, and the order of its dates if they showed it themselves."""

    mapping: dict[str, str] = {}
    joins: dict[str, str] = {}
    roles: dict[str, str] = {}
    date_order: Literal["day_first", "month_first"] | None = None
    encoding: str | None = None
    table: str | None = None


class CaseInfo(BaseModel):
    name: str
    evidence_id: str  # changes whenever the stored evidence could differ
    sources: list[SourceInfo]
    tables: dict[str, TableCounts]
    warnings: list[str]
    message_count: int  # rows of `messages`
    has_times: bool
    id_type: Literal["integer", "random", "missing"]
    message_fields: list[str]  # the optional fields that the export has, such as session_id
    extra_columns: list[str]
    request_columns: list[str] = []
    request_links: dict[str, int] = {}  # how many requests have an owner, by `linked_by`
    rebuilt: bool = False  # the messages come from the requests, and no source holds them
    unknown_roles: list[str] = []  # the commonest values whose rows the latest load rejected
    ledger_kinds: list[str]
    timezone: str = "UTC"  # of times that carried none
    sample_share: float | None = None  # the share of users kept by --sample-users
    choices: Choices = Choices()

    def report(self) -> dict[str, Any]:
        return self.model_dump(
            include={"tables", "warnings", "sources", "message_count", "sample_share", "request_links"}
        )

    def has_rows(self, table: str) -> bool:
        return table in self.tables and self.tables[table].loaded > 0
