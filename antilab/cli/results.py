"""`report`."""

import click

from antilab.cli.options import options
from antilab.cli.summary import conclude, requirements


@click.command()
@click.argument("out", required=False)
@options("json", "require")
def report(out: str | None, as_json: bool, require: tuple[str, ...]) -> None:
    """Print the results of a test again, from its logs.

    OUT is the test's folder; by default, the newest under results/.
    """
    from antilab.api.results import report

    wanted = requirements(require)
    conclude(report(out), as_json, wanted)
