"""The report as one HTML file, which has no script and loads nothing."""

import re
from collections.abc import Sequence

import jinja2
from markupsafe import Markup

from antilab import __version__
from antilab.report import tables, wording
from antilab.report.canvas import Figure
from antilab.report.recipe import recipes
from antilab.results.summary import Report

_MOST_ROWS = 400  # of one table; the exported ones are whole
_MOST_VERDICTS = 15


def page(report: Report, figures: Sequence[Figure]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("antilab.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    results = report.results
    cautions: dict[str, list[str]] = {}
    for result in results:
        for caution in wording.cautions(result):
            cautions.setdefault(caution, []).append(result.name)
    notes = [f"Measured on {wording.DEMO}."] * any(result.demo for result in results)
    notes += [
        said if len(names) == len(results) else f"{wording.listed(names)}: {said}" for said, names in cautions.items()
    ]
    return environment.get_template("page.html").render(
        finding=wording.finding(report),
        extents=list(dict.fromkeys(map(wording.extent, results))),
        several=len(results) > 1,
        notes=[*notes, *report.notes],
        verdicts=[
            wording.verdict(one, report) for one in report.comparisons if 1 < len(report.comparisons) <= _MOST_VERDICTS
        ],
        tables=tables.all_tables(report),
        figures={figure.name: (figure, _inline(figure)) for figure in figures},
        recipes=recipes(report),
        most_rows=_MOST_ROWS,
        version=__version__,
    )


def _inline(figure: Figure) -> Markup:
    """matplotlib has escaped the text. Its ids repeat from figure to figure, and in one page they must not."""
    svg = figure.render("svg").decode()
    svg = re.sub(r"<defs>\s*<style.*?</defs>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)

    def with_own_ids(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|href="#|url\(#)', rf"\g<0>{figure.name}-", tag[0])

    return Markup(re.sub(r"<[^>]*>", with_own_ids, svg))
