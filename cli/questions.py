"""A job's open questions: listed, or asked at a terminal."""

import sys
import textwrap
from collections.abc import Sequence

import click

from ..shared.errors import Answer, Question
from ..shared.text import command_line, printable, without_password


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def list_questions(questions: Sequence[Question]) -> None:
    count = "a question" if len(questions) == 1 else f"{len(questions)} questions"
    _say(f"muster: the data leave {count} open. To answer, add the options to the command.")
    for question in questions:
        _show(question)


def answer(question: Question) -> Answer:
    """There is no default, since pressing Enter would be a guess."""
    _show(question)
    number = click.prompt("Which", type=click.IntRange(1, len(question.answers)), err=True)
    return question.answers[number - 1]


def show_command(answers: Sequence[Answer]) -> None:
    flags = [flag for each in answers for flag in each.flags]
    words = map(without_password, sys.argv[1:])
    _say(f"Next time: {command_line(['muster', *words, *flags])}")


def _show(question: Question) -> None:
    wrapped = textwrap.fill(printable(question.text), 100, break_on_hyphens=False)
    click.echo(f"\n{wrapped}", err=True)
    for number, each in enumerate(question.answers, 1):
        _say(f"  {number}. {each.text}: {command_line(each.flags)}")


def _say(line: str) -> None:
    click.echo(printable(line), err=True)
