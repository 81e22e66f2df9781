"""The command line. Each command is the function of its name in the module of its name."""

from importlib import import_module
from typing import Any

import click

import gpucurve
from gpucurve.core.errors import RunError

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


class _CannotRun(click.ClickException):
    exit_code = 2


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
        except click.UsageError as error:
            raise click.UsageError(_printable(error.format_message()), error.ctx) from error
        except OSError as error:
            raise click.ClickException(_printable(error)) from error
        except (RunError, ImportError) as error:
            raise _CannotRun(_printable(error)) from error


def _printable(message: object) -> str:
    """Any message may quote a file's name."""
    from gpucurve.batch.rows import printable

    return printable(str(message))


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
