"""The command line. A command's module is imported only when it runs, so that --help is quick."""

import importlib
import logging
import os
import sys

import click

from cfstream.cli.flags import FLAGS
from cfstream.errors import CfstreamError, UndatedChangeError
from cfstream.interfaces import using

_COMMANDS = {
    "demo": "Run the daemon on a built-in stream and tell its story.",
    "replay": "Read event files and print the final report.",
    "cohorts": "Report what happened to each month's cases.",
    "run": "Run the daemon.",
    "init": "Write a commented config from sample files.",
    "check": "Validate a config and try its sources.",
    "plan": "Find the cheapest exploration that meets a target.",
    "review": "Write the review page as one HTML file.",
    "simulate": "Censor labelled data and compare the bounds with the truth.",
    "bound": "Evaluate the censored-feedback theorems for given counts.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"cfstream.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except UndatedChangeError as error:
            raise click.ClickException(f"{error} (cfstream run --adopt-policy)") from error
        except CfstreamError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            # The reader has left, as `head` does; keep Python from complaining at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(1)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cfstream")
@click.pass_context
def main(context: click.Context) -> None:
    """Error bounds for a production classifier whose labels are censored."""
    if context.invoked_subcommand not in ("run", "check", "demo"):  # Those take only a config.
        context.with_resource(using(FLAGS))
    # The readers log their doubts. Only the daemon sets up a log of its own.
    if logging.lastResort:
        logging.lastResort.setFormatter(logging.Formatter("Warning: %(message)s"))
