"""One conversation id under which several users write."""

import polars as pl

from forensics.case.case import Case
from forensics.case.steps import case_step
from forensics.checks.check import ANOTHER_USER, Check, needs_field
from forensics.config.settings import Rules

# Past these, the app has group chats, or numbers each user's conversations from 1.
_MOST_SHARED_IDS = 0.1
_MOST_SHARING_STREAMS = 0.5
_MOST_CITED = 50

_WRITERS = """
    SELECT stream, tenant_id, conversation_id, min(key) AS key, min(created_at) AS since, min(tiebreak) AS tiebreak
    FROM messages JOIN streams USING (stream) WHERE role = 'user' AND conversation_id IS NOT NULL
    GROUP BY stream, tenant_id, conversation_id
"""


@case_step(
    version=2,
    columns={"key": pl.Int64, **dict.fromkeys(("message_keys", "covers"), pl.List(pl.Int64)), "users": pl.Int64},
)
def shared_conversations(case: Case, _: None) -> pl.DataFrame:
    """A row per conversation, with each user's first turn in it, at that of the second user.

    It covers every turn from then on, since any of them could have been sent another user's messages.
    """
    return case.db.frame(
        f"""
        WITH shared AS (
            SELECT min_by(writers.key, (since, tiebreak, writers.key), {_MOST_CITED}) AS message_keys,
                   message_keys[2] AS key, list(stream) AS streams, count(*) AS users
            FROM ({_WRITERS}) AS writers GROUP BY tenant_id, conversation_id HAVING count(*) > 1
        ), exposed AS (
            SELECT anchor.key, list(turn.key ORDER BY turn.key) AS covers
            FROM (SELECT key, unnest(streams) AS stream FROM shared) AS shares
            JOIN messages AS anchor USING (key) JOIN messages AS turn ON turn.stream = shares.stream
            WHERE turn.role = 'user'
              AND (turn.created_at, turn.tiebreak, turn.key) >= (anchor.created_at, anchor.tiebreak, anchor.key)
            GROUP BY anchor.key
        )
        SELECT key, message_keys, covers, users FROM shared JOIN exposed USING (key) ORDER BY key
        """
    )


@case_step(version=1, columns=dict.fromkeys(("ids", "shared_ids", "streams", "sharing_streams"), pl.Int64))
def sharing_counts(case: Case, _: None) -> pl.DataFrame:
    return case.db.frame(
        """
        SELECT count(*) AS ids, count(*) FILTER (users > 1) AS shared_ids, coalesce(sum(users), 0) AS streams,
               coalesce(sum(users) FILTER (users > 1), 0) AS sharing_streams
        FROM (
            SELECT count(*) AS users FROM streams
            WHERE conversation_id IS NOT NULL AND stream IN (SELECT stream FROM messages WHERE role = 'user')
            GROUP BY tenant_id, conversation_id
        )
        """
    )


def _needs_private_conversations(case: Case, rules: Rules) -> str | None:
    ids, shared_ids, streams, sharing = sharing_counts(case, None).row(0)
    is_rare = shared_ids <= max(1, _MOST_SHARED_IDS * ids) and sharing <= max(2, _MOST_SHARING_STREAMS * streams)
    if not shared_ids or (is_rare and shared_ids < ids):
        return None
    if ids == 1:
        return (
            f"needs conversation ids that tell users apart; here all {sharing:,} users have one conversation id, so "
            "unless this is one group chat, history fetched by that id holds everyone's messages"
        )
    return f"needs an app whose conversations each have one user; here {shared_ids:,} of {ids:,} have several"


def _find(case: Case, rules: Rules) -> pl.DataFrame:
    return shared_conversations(case, None).select(
        "key",
        "message_keys",
        "covers",
        count=pl.col("users") - 1,
        grade=pl.lit("observed"),
        summary=pl.format("One conversation holds the messages of {} users, which is rare in this app.", "users"),
    )


SHARED_CONVERSATION = Check(
    kind="shared_conversation",
    version=3,
    title="Several users in one conversation",
    family="dialogue",
    severity="high",
    rank=1,
    meaning="Several users wrote under one conversation id, so history fetched by that id holds the others' messages.",
    cure="Make conversation ids random and never a default, and fetch history by user and conversation together.",
    needs=(needs_field("conversation_id"), _needs_private_conversations),
    opportunity=ANOTHER_USER,
    reads=lambda rules: None,
    find_across=_find,
)
