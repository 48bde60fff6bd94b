"""The date and zone of a written time: what is left once its clock is taken out."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date

YEARS = range(1900, 2200)

# English, German, French, Spanish, Italian, Portuguese and Dutch, without accents.
_MONTH_NAMES = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz maerz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_FILLERS = """t at of on de um uhr a the st nd rd th mon tue tues wed thu thur thurs fri sat sun monday tuesday
    wednesday thursday friday saturday sunday montag dienstag mittwoch donnerstag freitag samstag sonntag"""
# Abbreviations with one meaning, in hours. CST, IST and BST each name several zones, so they are not here.
ZONES = {"z": 0, "utc": 0, "gmt": 0, "ut": 0, "wet": 0, "west": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2}
ZONES |= {"eest": 3, "msk": 3, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
ZONES |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_OFFSET = re.compile(r"\s*(?:utc|gmt)?\s*([+-])(\d{1,2})(?::?(\d\d))?(?![\d/.-])(?:\s*(?:\(.*\)|\[.*\]|[a-z]{3,4}\b))?")


@dataclass(frozen=True)
class WrittenDate:
    """The date read both ways, None where that gives no date. They are the same when the spelling leaves no doubt."""

    day_first: date | None
    month_first: date | None
    offset_minutes: int | None
    has_short_year: bool = False


def read_date(before: str, after: str, local_zone_names: frozenset[str] = frozenset()) -> WrittenDate | None:
    """From the text before and after the clock. `local_zone_names` are abbreviations that mean the chosen zone."""
    before, after = _plain(before), _plain(after)
    offset = None
    if (match := _OFFSET.match(after)) and before.strip():
        hours, minutes = int(match[2]), int(match[3] or 0)
        if hours > 14 or minutes > 59:
            return None
        offset = (hours * 60 + minutes) * (-1 if match[1] == "-" else 1)
        after = after[match.end() :]
    elif re.match(r"\s*[+-]", after):
        return None
    numbers, months = [], []
    for token in re.findall(r"[0-9]+|[^\W\d_]+", re.sub("[年月日년월일]", " ", f"{before} {after}")):
        if token.isascii() and token.isdigit():
            numbers.append(token)
        elif token in ZONES and offset is None:
            offset = ZONES[token] * 60
        elif token in _FILLERS.split() or token in local_zone_names:
            continue
        elif month := _month(token):
            months.append(month)
        else:
            return None
    if len(numbers) == 1 and len(numbers[0]) == 8 and not months:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    if len(months) == 1 and len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        found = _date(year, str(months[0]), day)
        return WrittenDate(found, found, offset)
    if months or len(numbers) != 3:
        return None
    first, second, third = numbers
    if len(first) == 4:
        return WrittenDate(_date(first, second, third), _date(first, second, third), offset)
    return WrittenDate(_date(third, second, first), _date(third, first, second), offset, has_short_year=len(third) == 2)


def _plain(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text.casefold().replace("−", "-"))
    return unicodedata.normalize("NFC", "".join(char for char in decomposed if not unicodedata.combining(char)))


def _month(word: str) -> int | None:
    found = [
        number
        for number, names in enumerate(_MONTH_NAMES, 1)
        if len(word) >= 3 and any(name.startswith(word) for name in names.split())
    ]
    return found[0] if len(found) == 1 else None


def _date(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    full_year = int(year) if len(year) == 4 else int(year) + (2000 if int(year) < 69 else 1900)
    try:
        return date(full_year, int(month), int(day)) if full_year in YEARS else None
    except ValueError:
        return None
