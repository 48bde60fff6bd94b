"""Whose lanes the page shows: the chosen profile's, those that the evidence shows, or the example's."""

from markupsafe import Markup

from forensics.analysis import Analysis
from forensics.library import samples
from forensics.ui.shell.address import parameter
from forensics.ui.widgets.markup import link, notice


def with_own_lanes(analysis: Analysis) -> Analysis:
    """Says on the page what the lanes rest on, unless that is a profile that somebody chose."""
    if parameter("profile") or (parameter("case") in samples() and analysis.rules.profile_applies):
        return analysis
    if own := analysis.measurement.own_profile():
        has_ledger = analysis.case.info.has_rows("ledger")
        lists = " Its ledger shows what was written; how long that is kept is assumed." if has_ledger else ""
        example = link("See the example app's eight instead", "definitions", profile="legacy")
        notice(Markup("These are the parts that your app's evidence shows.{} {}.").format(lists, example))
        return analysis.changed(profile=own, gap=analysis.rules.gap_s)
    notice(
        Markup(
            "These eight lanes are those of an example app, and say nothing of yours. Yours replace them once the "
            "case has requests, token counts or a ledger, or once you {}."
        ).format(link("describe your app", "definitions", view="describe"))
    )
    return analysis
