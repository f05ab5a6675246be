"""cfstream check"""

import logging
from pathlib import Path

import click

from cfstream.cli.flags import config_option
from cfstream.config import load_config
from cfstream.daemon.diagnosis import diagnose
from cfstream.stream.decoding.table import escaped

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command("check")
@config_option
@click.option(
    "--timeout",
    type=click.IntRange(1, 3600),
    default=15,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for each source.",
)
@click.pass_context
def command(context: click.Context, config: Path, timeout: int) -> None:
    """Validate a config and try its sources.

    It reads the baselines, the secrets, any saved state and the first events of each source. It
    changes nothing, so it is safe beside a running daemon. The exit status is 1 after an error.
    """
    # The findings say once what a source would log at each retry.
    logging.getLogger("cfstream").addHandler(logging.NullHandler())
    has_failed = False
    for level, text in diagnose(load_config(config), timeout):
        has_failed |= level == "error"
        click.echo(f"{click.style(f'{level:<8}', fg=_COLOURS[level])}{escaped(text)}")
    context.exit(1 if has_failed else 0)
