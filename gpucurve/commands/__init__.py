"""The command line. Each command is the function of its name in the module of its name."""

from importlib import import_module
from typing import Any

import click

import gpucurve

COMMANDS = (
    "segment",
    "euler",
    "measure",
    "objects",
    "label",
    "clean",
    "compare",
    "volume",
    "sweep",
    "rasterize",
    "outline",
    "check",
    "generate",
    "discover",
    "info",
)
PIPE_CLOSED = 141


class _Commands(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"gpucurve.commands.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            ctx.exit(PIPE_CLOSED)
        except OSError as error:
            from gpucurve.batch.rows import printable

            raise click.ClickException(printable(str(error))) from error


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(gpucurve.__version__)
def cli() -> None:
    """Topology of binary images in bulk, on a GPU where that is quicker.

    \b
      gpucurve segment imgs/
      gpucurve euler --conn 8 imgs/
    """
