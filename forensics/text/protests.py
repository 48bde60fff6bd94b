"""Messages in which the user says that the assistant has lost the thread."""

import polars as pl

from forensics.case.shards import Shard
from forensics.case.steps import step
from forensics.text.corpus import TEXT_VERSION, outline
from forensics.text.cues import any_of, plain

# A protest comes early in a message. Further on is pasted text.
_OPENING_CHARS = 300
_QUOTED = r'(?s)"[^"]*"|“[^”]*”|```.*|(?m:^ *>[^\n]*)'

_HAVE = "(?:'ve| have| had)?(?: literally)?"
_TOLD = "(?:told|gave|given|sent|asked|answered) you"
_AND_NO_MORE = r"(?:\s*[.!,]|$| above| earlier| to you)"
_SAID = f"(?:said|answered|mentioned|provided|explained|gave|given) (?:that|this|it|so){_AND_NO_MORE}"
_SCHON_GESAGT = "(?:schon|bereits|gerade|eben) (?:gesagt|geschrieben|genannt|beantwortet)"
_PROTEST = any_of(
    f" i{_HAVE} (?:already|just) (?:{_TOLD}|{_SAID})",
    rf" i{_HAVE} already (?:said|answered)\s*(?:[.!,:]|$| i | my )",
    f" i{_HAVE} (?:{_TOLD}|said|answered) [^.!?]{{0,30}}(?:already|twice|(?:three|\\d+|many|several) times) ",
    " (?:didn't|did not) i (?:just |already )?(?:tell you|say) ",
    " how many times (?:do|must) i (?:have to )?(?:tell|say|repeat) ",
    " (?:that|this)(?:'s|s| is| was)(?: not|n't) (?:my question|what i said) ",
    "(?:not|n't) what i(?: was|'m| am)? ask(?:ed|ing) ",
    r" i (?:didn't|didnt|did not|never) ask(?:ed)? (?:you|about|(?:for )?(?:that|this)) ",
    r" i (?:never said|didn't say|did not say) (?:that|this|anything)|i never told you ",
    " you(?:'ve| have)? (?:already (?:asked|said (?:that|this|it)|told me)|just asked) ",
    " (?:you|u) (?:asked|said|told)(?: me)? (?:that|this|it) (?:already|twice) ",
    " (?:you|u) (?:keep|kept) (?:on )?(?:asking|saying|repeating|forgetting|ignoring|giving me the same) ",
    " (?:you(?:'re| are)|stop|why are you) (?:just )?repeating|(?:don't|do not|you) repeat yourself ",
    " why (?:are|do) you ask(?:ing)? [^.!?]{0,30}again ",
    " (?:you|that|this) (?:still )?(?:did|have|does)(?:n't| not) answer(?:ed)? (?:my|me|the question) ",
    " you(?:'re| are) not (?:even )?(?:listening|answering)|are you (?:even )?listening to me|are you even listening ",
    " you (?:already )?(?:forgot|forgotten|forget) (?:what (?:i|we)|that i|my name|already|everything) ",
    " what are you (?:even )?talking about|that(?:'s| is) not my name ",
    f" (?:habe?|hatte) ich (?:dir |ihnen )?(?:doch |ja )?{_SCHON_GESAGT} ",
    f" ich habe? (?:dir |das |es |doch )+{_SCHON_GESAGT} ",
    " hast du (?:mich |mir |doch )*(?:schon|bereits|gerade|eben) (?:mal )?(?:gesagt|gefragt)|du wiederholst dich ",
    " (?:war|ist) nicht meine frage|habe? ich (?:gar )?nicht (?:gefragt|gesagt) ",
    " ya te (?:lo )?(?:dije|he dicho)|no es lo que (?:te )?pregunt|ya me (?:lo )?preguntaste|te repites",
    " (?:te|vous) l'ai déjà dit|pas ce que j'ai demand|pas ma question|tu te répètes",
    "я (?:же|уже) (?:тебе |вам )?(?:говорил|сказал|писал)|я не (?:об этом|это) спрашивал|ты повторяешься",
    "さっき(?:も)?(?:言|い)(?:った|いました)|さっきも聞|もう言(?:った|いました)|そんなこと(?:は)?(?:聞いて|言って)(?:い)?(?:ない|ません)",
    "我(?:已经|刚才|刚刚)(?:说过|告诉过?你)|答非所问|我问的不是|이미 말했|아까 말했",
)


@step(version=TEXT_VERSION, columns={"key": pl.Int64, "reply": pl.Int64})
def protests(shard: Shard, _: None) -> pl.DataFrame:
    """The user's row, and the assistant's latest before it."""
    texts = shard.messages(f"key, left(content, {_OPENING_CHARS}) AS text", "role = 'user'")
    # Most messages are passed over before the costlier steps of folding them and taking out quotations.
    texts = texts.filter(
        pl.col("text").str.to_lowercase().str.replace_all("’", "'", literal=True).str.contains(_PROTEST)
    )
    keys = texts.filter(plain(pl.col("text")).str.replace_all(_QUOTED, " ").str.contains(_PROTEST))["key"]
    rows = outline(shard)
    latest = pl.when(pl.col("nth") > pl.col("nth").shift(fill_value=0)).then("key").forward_fill()
    first = pl.when(pl.col("pause_us").is_null()).then("key").forward_fill()
    return rows.select("key", reply=pl.when(latest >= first).then(latest))[keys - shard.keys.start].drop_nulls()
