"""Self-contained HTML documents that open offline and print well."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from forensics.config.durations import in_words
from forensics.config.wording import counted


def render(template: str, **values: object) -> str:
    """A file of exports/templates, which extends base.html. Every value is escaped."""
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    from forensics.charts import theme

    environment = Environment(
        loader=PackageLoader("forensics.exports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "in_words": in_words,
        "counted": counted,
        "number": "{:,}".format,
        "when": lambda moment: f"{moment.day} {moment:%b %Y, %H:%M:%S}" if moment else "no time",
    }
    tones = {"current": theme.CURRENT, "stale": theme.STALE, "intended": theme.INTENDED, "neutral": theme.NEUTRAL}
    environment.globals["tones"] = tones | theme.ROLE_COLOURS | theme.GRADE_COLOURS
    return environment
