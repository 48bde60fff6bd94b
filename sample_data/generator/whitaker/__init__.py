"""Eight meanings of "current": a family companion app with no session id."""

from random import Random

from sample_data.generator.files import PLANTED_FILE, Files, Row, csv_text, guide_toml, json_text, messages_csv
from sample_data.generator.log import Entry, Log, Message
from sample_data.generator.whitaker import scenes
from sample_data.generator.whitaker.families import ordinary_families
from sample_data.generator.whitaker.persona import ten_days

SEED = 22912


def build() -> Files:
    log = Log()
    persona = ten_days(log)
    faults = persona.faults + scenes.stale_job(log) + scenes.shared_user_slot(log) + scenes.day_old_topic(log)
    innocent = {"requested_repeat": scenes.requested_repeat(log), "true_confession": scenes.true_confession(log)}
    quiet = persona.rows["detail"].created_at, persona.rows["question"].created_at
    families = ordinary_families(Random(SEED), quiet)
    log.visits += families.visits
    log.number()
    planted = {
        "faults": faults,
        "innocent": innocent,
        "rows": persona.rows,
        "mid_topic_pauses": families.mid_topic_pauses,
        "quick_returns": families.quick_returns,
    }
    return {
        "recent_messages.csv": messages_csv(log.messages),
        "ledger.csv": csv_text([_ledger_row(entry) for entry in log.entries]),
        "captured/day10_prompt.json": json_text(persona.prompt),
        "guide.toml": _guide(persona.rows),
        PLANTED_FILE: json_text(planted),
    }


def _ledger_row(entry: Entry) -> Row:
    return {
        "id": entry.id,
        "user_id": entry.user_id,
        "kind": entry.kind,
        "content": entry.content,
        "created_at": entry.created_at,
        "message_id": entry.source.id,
        "delivered_at": entry.delivered_at,
    }


def _guide(rows: dict[str, Message]) -> str:
    return guide_toml(
        "Eight meanings of “current”",
        "I told it about my daughter's show, and it answered a question about snacks from three days ago.",
        {"Explain the answer about snacks": rows["repeat"]},
    )
