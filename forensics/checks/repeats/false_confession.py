"""The assistant apologises for inventing something that the user had written."""

import polars as pl

from forensics.case.shards import Shard
from forensics.checks.check import Check
from forensics.config.settings import Rules
from forensics.text.confessions import false_confessions
from forensics.text.corpus import TEXT_VERSION


def _find(shard: Shard, rules: Rules) -> pl.DataFrame:
    schema = {"key": pl.Int64, "earlier": pl.Int64, "score": pl.Float64}
    return pl.DataFrame(list(false_confessions(shard)), schema=schema, orient="row").select(
        "key",
        message_keys=pl.concat_list("earlier", "key"),
        grade=pl.lit("suspect"),
        summary=pl.lit("The assistant admitted inventing a detail that the user had written first."),
        details=pl.struct(pl.col("score").round(3)).struct.json_encode(),
    )


FALSE_CONFESSION = Check(
    kind="false_confession",
    version=TEXT_VERSION,
    title="Confessed to inventing the user's own words",
    family="repeats",
    is_symptom=True,
    severity="medium",
    rank=4,
    meaning="The assistant says that it made up a detail, but the user had written it before the assistant used it.",
    cure="Do not count it as a hallucination. Find out why the user's row had left the context, and tell the model to "
    "say that it cannot check, rather than to confess.",
    reads=lambda rules: None,
    find=_find,
)
