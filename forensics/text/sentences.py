"""What a sentence and a word are, in any script."""

import polars as pl

# Scripts written without spaces. A character stands for a word.
CHARACTERS = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
# Alphabets written without spaces. Any two long sentences share most letters, so a pair of letters stands for a word.
UNSPACED_LETTERS = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"

# These count half towards a sentence's length, or every "そうですね" would be long enough to be a repeat.
PART_OF_A_WORD = rf"^[\p{{Hiragana}}{UNSPACED_LETTERS}]"

_UNSPACED = f"{CHARACTERS}{UNSPACED_LETTERS}"
_WORD = rf"[{_UNSPACED}&&\p{{L}}]\p{{M}}*|[\p{{L}}\p{{N}}\p{{M}}--[{_UNSPACED}--\p{{N}}]]+"

# A fence that is never closed runs to the end, as in a reply that was cut off.
_CODE = r"(?s)```.*?(?:```|\z)|~~~\w*\n.*?(?:~~~|\z)|<pre[ >].*?</pre>"
_STOPS = "。！？｡।॥؟۔።։"  # end a sentence wherever they stand
_MARKS = ".!?…"  # end one only before a space, unlike in 3.5 or example.org
_CLOSERS = "\"'”“’»«)\\]*_」』）"
_ABBREVIATION = (
    r"(?:Dr|Mr|Mrs|Ms|Prof|St|Jr|Sr|Sra|Inc|Corp|U\.S|U\.K|vs|approx|e\.g|i\.e|Nr|ca|bzw|ggf|z\. ?B|d\. ?h|u\. ?a)\."
)
_SENTENCE = (
    rf"[\"“„«「]?(?:{_ABBREVIATION}|[\p{{L}}\p{{N}}])"
    rf"(?:[ (]{_ABBREVIATION}|[^{_MARKS}{_STOPS}\r\n]|[{_MARKS}]+[^\s{_MARKS}{_STOPS}{_CLOSERS}{CHARACTERS}])*"
    rf"[{_MARKS}{_STOPS}]*[{_CLOSERS}]*"
)


def sentences(texts: pl.Series) -> pl.DataFrame:
    """row (an index into `texts`), position (from 0 in its row) and text of every sentence outside code blocks."""
    row, index = pl.col("row"), pl.int_range(pl.len(), dtype=pl.Int32)
    return (
        texts.to_frame("text")
        .lazy()
        .select(row=index, text=pl.col("text").str.replace_all(_CODE, "\n").str.extract_all(_SENTENCE))
        .explode("text")
        .filter(pl.col("text").str.contains(r"\p{L}"))  # not the "2." of a numbered list
        .collect()
        .select("row", position=index - pl.when(row.ne_missing(row.shift())).then(index).forward_fill(), text="text")
    )


def sentence_at(texts: pl.Series, positions: pl.Series) -> pl.Series:
    """One sentence of each text, or the whole text if it has no sentence at that position."""
    wanted = pl.DataFrame({"position": positions.cast(pl.Int32), "whole": texts})
    wanted = wanted.with_columns(row=pl.int_range(pl.len(), dtype=pl.Int32))
    found = wanted.join(sentences(texts), on=["row", "position"], how="left", maintain_order="left")
    return found.select(text=pl.coalesce("text", "whole").str.strip_chars()).to_series()


def folded(text: pl.Expr) -> pl.Expr:
    # Normalising is slow, and changes no ASCII text.
    unusual = pl.when(text.str.len_bytes() != text.str.len_chars()).then(text)
    return unusual.str.normalize("NFKC").fill_null(text).str.to_lowercase()


def word_places(text: str) -> pl.DataFrame:
    """word (folded), start and end of each word of one text, for marking them on a page."""
    words = pl.Series("word", [text]).str.extract_all(_WORD).explode(empty_as_null=False)
    starts, done = [], 0
    for word in words:
        starts.append(text.index(word, done))
        done = starts[-1] + len(word)
    places = pl.DataFrame([words, pl.Series("start", starts, pl.Int64)])
    return places.with_columns(folded(pl.col("word")), end=pl.col("start") + pl.col("word").str.len_chars())


def word_lists(texts: pl.Series) -> pl.Series:
    """Each text's words in lower case, in order."""
    words = texts.to_frame("text").select(folded(pl.col("text").fill_null("")).str.extract_all(_WORD)).to_series()
    if not texts.str.contains(f"[{UNSPACED_LETTERS}]").any():
        return words
    word, is_letter = pl.element(), pl.element().str.contains(f"^[{UNSPACED_LETTERS}]")
    return words.list.eval(pl.when(is_letter & is_letter.shift(-1)).then(word + word.shift(-1)).otherwise(word))
