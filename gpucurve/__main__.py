"""The `gpucurve` program."""

from typing import NoReturn

from gpucurve.core.process import end_command, start_command


def main() -> NoReturn:
    start_command()
    status = 0
    try:
        from gpucurve.commands import cli

        cli(prog_name="gpucurve")
    except SystemExit as leaving:
        status = int(leaving.code or 0)
    end_command(status)


if __name__ == "__main__":
    main()
