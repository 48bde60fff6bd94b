"""What a window slides over: message rows, ledger entries, or the messages that stand in for a ledger."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forensics.case.shards import Shard
from forensics.config.durations import to_micros
from forensics.timeline.sessions import timeline, turns

Basis = Literal["recorded", "modelled", "none"]
Positions = NDArray[np.int64]
Flags = NDArray[np.bool_]

# The rows of the timeline that stand for a ledger kind when the case has no entry of it.
_STAND_INS = {"suggestion": "is_assistant", "constraint": "is_turn", "thread": "is_turn"}
_TURNS_PER_TOPIC = 3


def micros(times: pl.Series) -> Positions:
    return times.dt.epoch("us").fill_null(0).to_numpy()


def pairs(scopes: Positions, times: Positions) -> NDArray[np.complex128]:
    """(scope, time) as one sortable number: NumPy orders complex numbers by their real part first."""
    packed = np.empty(len(scopes), np.complex128)
    packed.real, packed.imag = scopes, times
    return packed


@dataclass(frozen=True)
class Range:
    """What a window type selects: per turn, the entries from the position `first` up to the turn."""

    first: Positions
    value: NDArray[np.float64] | Positions | None = None
    # The rest is only for a window that does not hold every entry from its first position on.
    items: Positions | None = None
    stale: Positions | None = None
    is_pending: bool = False  # an entry is held only until it is delivered
    other_rows: pl.Series | None = None  # the keys of messages, into which `first` points instead


@dataclass(frozen=True)
class Entries:
    """`frame` (key, scope, created_at) is sorted by scope and time. Arrays named per turn follow the shard's turns."""

    shard: Shard
    basis: Basis
    table: Literal["messages", "ledger"]
    frame: pl.DataFrame
    turns: pl.DataFrame
    turn_scopes: Positions  # per turn: the stream or person whose entries it sees
    by_order: bool = False  # entries qualify by true order, not by being strictly earlier
    usable: Flags | None = None  # per turn: false where the model of this kind gives no item
    is_snapshot: bool = False
    undated_scopes: tuple[int, ...] = ()  # those with an entry that has no time at all

    @cached_property
    def times(self) -> Positions:
        return micros(self.frame["created_at"])

    @cached_property
    def turn_times(self) -> Positions:
        return micros(self.turns["created_at"])

    @cached_property
    def scopes(self) -> Positions:
        return self.frame["scope"].cast(pl.Int64).to_numpy()

    @cached_property
    def start(self) -> Positions:
        """Per turn: where its scope's entries begin."""
        return np.searchsorted(self.scopes, self.turn_scopes)

    @cached_property
    def end(self) -> Positions:
        """Per turn: just past the last entry that qualifies."""
        if self.by_order:
            return np.searchsorted(self.frame["key"].to_numpy(), self.turns["key"].to_numpy())
        return self._first_since(self.turn_times)

    @cached_property
    def boundary(self) -> Positions:
        """Per turn: the first entry that is not stale."""
        return self._first_since(micros(self.turns["session_start"]))

    def first_within(self, age_s: float | None) -> Positions:
        """Per turn: the first entry that is at most this old, or of any age."""
        return self.start if age_s is None else self._first_since(self.turn_times - to_micros(age_s))

    def _first_since(self, times: Positions) -> Positions:
        return np.searchsorted(self._sorted, pairs(self.turn_scopes, times))

    @cached_property
    def _sorted(self) -> NDArray[np.complex128]:
        return pairs(self.scopes, self.times)


def entries(shard: Shard, gap_s: float, reads: str | None) -> Entries:
    return shard.once(_entries, gap_s, reads)


def _entries(shard: Shard, gap_s: float, reads: str | None) -> Entries:
    rows, own_turns = timeline(shard, gap_s), turns(shard, gap_s)
    streams = own_turns["stream"].cast(pl.Int64).to_numpy()

    def of_messages(basis: Basis, chosen: pl.DataFrame, by_order: bool = True, usable: Flags | None = None) -> Entries:
        frame = chosen.select("key", "created_at", scope="stream")
        return Entries(shard, basis, "messages", frame, own_turns, streams, by_order, usable)

    if reads in ("messages", "turns"):
        return of_messages("recorded", rows if reads == "messages" else own_turns)
    if reads and shard.case.info.has_times:
        if reads in shard.case.info.ledger_kinds:
            return _of_ledger(shard, own_turns, streams, reads)
        if reads in _STAND_INS:
            return of_messages("modelled", rows.filter(_STAND_INS[reads]), by_order=False)
        if reads == "topic":
            cached_at, usable = _modelled_topics(shard, own_turns)
            return of_messages("modelled", cached_at, usable=usable)
    return of_messages("none", rows.clear())


def _of_ledger(shard: Shard, own_turns: pl.DataFrame, streams: Positions, kind: str) -> Entries:
    columns = "key, person, stream, created_at, delivered_at, listed_at, time_basis = 'unknown' AS age_unknown"
    ledger, owners = shard.side_table("ledger", columns, "kind = $kind", kind=kind), shard.once(stream_owners)
    # Copying an entry to each of a person's streams is dear, so it is done only when something needs it.
    if ledger["stream"].is_null().all() and ledger["delivered_at"].is_null().all():
        scoped = ledger.with_columns(scope="person")
        scopes = owners["person"].cast(pl.Int64).to_numpy()[streams - shard.streams.start]
    else:
        shared = ledger.filter(pl.col("stream").is_null()).drop("stream").join(owners, on="person")
        scoped = pl.concat([ledger.drop_nulls("stream"), shared], how="diagonal").with_columns(scope="stream")
        scoped, scopes = scoped.sort("scope", "key"), streams
    listed = shard.case.db.value("SELECT 1 FROM ledger WHERE listed_at IS NOT NULL AND kind = $kind LIMIT 1", kind=kind)
    dated, undated = (
        scoped.drop_nulls("created_at"),
        tuple(scoped.filter(pl.col("created_at").is_null())["scope"].unique()),
    )
    return Entries(
        shard, "recorded", "ledger", dated, own_turns, scopes, is_snapshot=bool(listed), undated_scopes=undated
    )


def stream_owners(shard: Shard) -> pl.DataFrame:
    return shard.case.db.frame(f"SELECT stream, person FROM streams WHERE {shard.covers('stream')}")


def _modelled_topics(shard: Shard, own_turns: pl.DataFrame) -> tuple[pl.DataFrame, Flags]:
    """The turns at which a topic is cached, and per turn whether it shares a word with the latest of them."""
    streams = own_turns["stream"].to_numpy()
    index = np.arange(len(streams))
    number = index - np.searchsorted(streams, streams) + 1
    since_cached = number % _TURNS_PER_TOPIC
    asking = np.flatnonzero((since_cached > 0) & (number > _TURNS_PER_TOPIC))
    usable = np.zeros(len(streams), np.bool_)
    if len(asking):
        text = shard.messages("content", "role = 'user'")["content"]
        compared = pl.DataFrame({"now": text.gather(asking), "then": text.gather(asking - since_cached[asking])})
        now, then = (pl.col(side).str.to_lowercase().str.extract_all(r"[\p{L}\p{N}]+") for side in ("now", "then"))
        usable[asking] = compared.select(now.list.set_intersection(then).list.len() > 0).to_series().to_numpy()
    return own_turns.filter(pl.Series(since_cached == 0)), usable
