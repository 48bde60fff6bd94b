"""Wording with which a user calls on something that they said before, and the statement that they mean."""

import polars as pl

from forensics.text.cues import any_of, plain
from forensics.text.topics import stems

_OPENING_CHARS = 400
_SAY = "(?:say|said|tell|told|mention(?:ed)?|give|gave)"
CALLS_ON_A_FACT = any_of(
    " (?:do|can|don't) you (?:still |even )?(?:remember|recall)|remind me (?:what|which|where|who|of my) ",
    " (?:name|tell me|repeat|recall) my ",
    " (?:you|have you) (?:forgot|forgotten|forget) ",
    f" (?:what|which|where|who|when|how)[^.!?]{{0,50}} (?:did i {_SAY}|i (?:said|told you|mentioned|gave you)) ",
    r" what(?:'s| is| was| are) my [^.!?]{1,30}(?:\?|$)|what am i [^.!?]{1,30}\?",
    " (?:as|like) i (?:said|mentioned|told you)|i (?:already |just )?(?:told you|said)|i mentioned (?:earlier|before) ",
    " erinnerst du dich|weißt du noch|wie heiße ich|te acuerdas|recuerdas|tu te souviens",
)
# The user asks, and gives no answer. Otherwise they state the fact again, since the reply before ignored it.
ASKS = r"\?|^\W*(?:what|which|where|who|when|how|do|can|remind)\b|\b(?:name|tell me|repeat|recall) my "
_FRAME = (
    r"\b(?:remember|recall|remind|forg[oe]t\w*|say|said|tell|told|mention\w*|give|gave|already|earlier|before|again"
    r"|still|even|just|please)\b"
)
_QUESTION = r"[^.!?\n。]*[?？]"
_CLAUSE_END = r"(?i)[.!;\n。](?:\s|$)|,? (?:and|but|because|so) "
# People give their name without the word.
_INTRODUCTION = r"\b(?:I['’]m|I am|[Tt]his is|[Cc]all me) (\p{Lu}\p{Ll}+)"


def calls_on_a_fact(text: pl.Expr) -> pl.Expr:
    return plain(text.str.head(_OPENING_CHARS)).str.contains(CALLS_ON_A_FACT)


def subjects(texts: pl.Series) -> pl.Series:
    """The stems of what each message asks about, from its sentences that call on a fact."""
    said = plain(pl.first().str.head(_OPENING_CHARS)).str.extract_all(r"[^.!?\n]+[.!?]?")
    rest = pl.element().str.replace(r"^[^,:]*[,:]", "")  # without a lead-in, such as "One last thing:"
    said = said.list.eval(pl.when(rest.str.contains(CALLS_ON_A_FACT)).then(rest).otherwise(pl.element()))
    calling = texts.to_frame().select(said.list.filter(pl.element().str.contains(CALLS_ON_A_FACT)).list.join(" "))
    return stems(calling.to_series().str.replace_all(_FRAME, " "))


def statements(texts: pl.Series) -> pl.DataFrame:
    """row (an index into `texts`) and the stems of each clause that is no question."""
    told = pl.first().str.replace_all(_QUESTION, " ").str.replace(_INTRODUCTION, "name $1.")
    clauses = texts.to_frame().select(clause=told.str.replace_all(_CLAUSE_END, "\n").str.split("\n"))
    clauses = clauses.with_row_index("row").explode("clause").drop_nulls()
    return clauses.select("row", stems=stems(clauses["clause"])).filter(pl.col("stems").list.len() > 0)
