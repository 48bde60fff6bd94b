"""What kind of sentence a user wrote, by single words. A cue raises a rank, and its absence proves nothing."""

import re

from forensics.text.cues import FUNCTION_WORDS
from forensics.text.matching import Stems, flat, stems


def _any_word(words: str, unspaced: str = "(?!)") -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(words.split())})\b|{unspaced}", re.IGNORECASE)


# Words by which notes speak of the two sides, and which neither side says.
SIDES = stems("user users assistant customer mentioned said stated asked")
_SELF = _any_word(
    """i i'm im my mine we our ich mein\\w* wir unser\\w* yo mi mis soy estoy tengo vivo je j mon ma mes suis io mio mia
    sono ho eu meu minha sou tenho ik mijn jag min jestem mam mój moja ben benim я меня мой моя мои мне لدي عندي أنا
    मैं मेरा मेरी मुझे saya aku tôi""",
    "我|私|僕|저는|나는|제가|내가|ฉัน|ผม",
)
# A possessive and the words after it, or an Arabic word with the possessive ending.
_OWN = re.compile(
    r"\b(?:my|our|mein\w*|unser\w*|mis?|mon|ma|mes|mi[oa]|meu|minha|mijn|mój|moja|мо[йяию]|मेर[ाी])((?:\s+\w+){1,3})"
    r"|(\w{3,}ي)\b|(?:我的|私の|僕の)(\w+)",
    re.IGNORECASE,
)
_DEMAND = _any_word(
    """never always must only avoid allerg\\w* budget don'?t can'?t cannot without nie niemals immer nur nunca
    siempre jamais toujours
    никогда всегда""",
    "不要|必须|必ず|绝对",
)
_BACK = _any_word(
    """did\\s(?:you|we|i) earlier previous\\w* said told again remember remind mentioned agreed decided vorhin
    erinner\\w*
    antes recuerdas souviens помнишь""",
    "之前|记得|刚才|さっき|覚えて",
)
_CHANGE = _any_word(
    """actually now instead cancell?ed dropped sold moved changed switched correction anymore longer update[d]? meant
    quit stopped left
    jetzt inzwischen umgezogen eigentlich ahora mudé maintenant déménagé теперь переехал\\w*""",
    "现在|搬|改成|引っ越|今は",
)
_DENIAL = _any_word("no not never \\w+n['’]t cannot nicht kein\\w* nunca pas не нет لم", "没有|ません")
_ENDED = _any_word(
    """done finished completed cancell?ed died passed\\saway broke\\sup sold quit moved lost anymore longer
    erledigt gestorben verkauft murió terminado""",
    "已经|去世",
)
_FORGET = _any_word(
    """forget delete erase vergiss lösch\\w* olvida\\w* borra\\w* oublie[sz]? efface[sz]? supprime[sz]? dimentica
    esqueça забудь\\w* удали\\w* انس احذف (?:don'?t|not|stop)\\s+(?:remember|stor|sav)\\w* remove(?=.*memor)""",
    "忘掉|忘了|忘记|删除|忘れて|削除して|잊어",
)
# "Don't forget" and "before I forget" ask for the opposite.
_REMEMBER = re.compile(
    r"\b(?:n'?o?t|don'?t|never|i|you|we|nicht|no)\s+(?:\w+\s+)?(?:forget|delete)|vergiss nicht"
    r"|\b(?:i|we)\s+(?:\w+\s+)?(?:don'?t|not)\s",
    re.I,
)
_QUESTION = re.compile(r"[?？؟][\W_]*$|^\W*¿|(?:ですか|ますか|吗)\W*$")
_SENTENCE = re.compile(r"((?:[^.!?;؟。！？\n]++|[.!?;؟](?!\s))*+[.!?;؟。！？]?)(?:(?<=[.!?;؟])\s+)?")
_CLAUSE_END = re.compile(r"[,;:] |[，、]| (?:and|but|so) (?=I\b|my\b)")
# People give their name without the word.
_INTRODUCTION = re.compile(r"\b(?:I['’]m|I am|[Tt]his is|[Cc]all me) [A-Z][a-z]+")
_NAME = re.compile(r"(?<=[\w,] )[A-ZÀ-ÖØ-ÞА-Я][\w'’-]+")


def sentences_of(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE.findall(text) if sentence.strip()]


def is_question(sentence: str) -> bool:
    return bool(_QUESTION.search(sentence))


def statements(text: str) -> list[str]:
    return [sentence for sentence in sentences_of(text) if not is_question(sentence)]


def clauses_of(text: str) -> list[str]:
    """Those of its statements."""
    return [clause for sentence in statements(text) for clause in _CLAUSE_END.split(sentence) if clause.strip()]


def is_personal(sentence: str) -> bool:
    """The user says something of themselves, or demands something."""
    return bool(_SELF.search(sentence) or _DEMAND.search(sentence))


def is_demand(sentence: str) -> bool:
    return bool(_DEMAND.search(sentence))


def refers_back(sentence: str) -> bool:
    """It speaks of what was said or done before."""
    return bool(_BACK.search(sentence))


def refers_to_self(sentence: str) -> bool:
    return bool(_SELF.search(sentence) or _OWN.search(sentence))


def own_subjects(sentence: str) -> Stems:
    """What it speaks of as the user's, as in "my allergy"."""
    return stems(" ".join(map("".join, _OWN.findall(sentence))))


def has_cues(sentence: str) -> bool:
    """Whether it is in a language whose common words are known, so that a missing cue says something."""
    return sentence.isascii() and not FUNCTION_WORDS.isdisjoint(flat(sentence).split())


def words_of_fact(clause: str) -> Stems:
    return stems(f"{clause} name" if _INTRODUCTION.search(clause) else clause)


def is_denial(sentence: str) -> bool:
    return bool(_DENIAL.search(sentence))


def is_news(sentence: str) -> bool:
    """Something has changed, ended or been done."""
    return bool(_ENDED.search(sentence))


def signals_change(sentence: str) -> bool:
    return bool(_CHANGE.search(sentence))


def to_be_forgotten(sentence: str) -> Stems | None:
    """What the sentence asks to have forgotten, if it asks that."""
    if not _FORGET.search(sentence) or _REMEMBER.search(sentence.replace("’", "'")):
        return None
    return stems(_FORGET.sub(" ", sentence)) - stems("memory memories everything said told please")


def numbers(words: Stems) -> Stems:
    return frozenset(stem for stem in words if any(map(str.isdigit, stem)))


def names(sentence: str) -> Stems:
    """Capitalised words that do not open it."""
    return stems(" ".join(_NAME.findall(sentence)))
