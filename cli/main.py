"""The entry point. Commands import what they need when they run, so `--help` is instant."""

import atexit
import gc
import sys

import click

from ..shared import VERSION
from ..shared.errors import MusterError, UserError
from ..shared.system import write_utf8
from . import cluster, jobs, kinds
from .ui import ui


@click.group(
    commands=[ui, *kinds.COMMANDS, *jobs.COMMANDS, *cluster.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, prog_name="muster")
def muster() -> None:
    """Personnel analytics as batch jobs, on this machine or a cluster.

    \b
    To start:  muster example survival
               muster run survival-example/job.toml --out out
    Or, in a browser:  muster ui
    """


def main() -> None:
    write_utf8()
    atexit.register(gc.freeze)  # or Python's last act is to search every module for garbage
    try:
        # On Windows, click would turn a pattern for columns into the names of files.
        sys.exit(muster.main(prog_name="muster", standalone_mode=False, windows_expand_args=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _refuse(error.format_message(), error.exit_code)
    except UserError as error:
        if not error.questions:
            _refuse(str(error), error.exit_status)
        from .questions import list_questions

        list_questions(error.questions)
        sys.exit(error.exit_status)
    except MusterError as error:
        _refuse(str(error), error.exit_status)
    except OSError as error:
        _refuse(str(error), 1)
    except click.Abort:
        sys.exit(130)


def _refuse(message: str, status: int) -> None:
    from ..shared.text import printable, without_password

    # A URL that is in the wrong place may be quoted, whole or without the option before it.
    for word in sys.argv[1:]:
        for text in (word, repr(word)[1:-1], word.partition("=")[2]):
            message = message.replace(text, without_password(text))
    click.echo(f"muster: {printable(message)}", err=True)
    sys.exit(status)
