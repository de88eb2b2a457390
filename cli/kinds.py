"""`run`, `submit` and `example`: the commands that take a kind of job."""

import inspect
import json
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..shared.entry_points import WRITE_EXAMPLE
from ..shared.errors import JobFailed, UserError
from ..shared.questions import unanswered
from ..shared.specs import kinds, spec_class
from ..shared.text import command_line, printable
from ..shared.work import State
from .jobs import SLOTS, deliver, deliver_sweep, follow, ids_of

if TYPE_CHECKING:
    from ..scheduler import Client, Job, Sweep
    from ..shared.specs.base import Spec


class KindCommand(click.Command):
    """One kind of job, with its spec's fields as options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        from .options import with_switch_values

        return super().parse_args(ctx, with_switch_values(args, self.params))


class KindGroup(click.Group):
    """Takes a kind or a job file as its subcommand, and hands the checked specs to `act`."""

    def __init__(self, name: str, act: Callable[..., None], options: list[click.Option]) -> None:
        metavar = "KIND [DATA] [OPTIONS] | JOB.toml [OPTIONS]"
        super().__init__(name, help=inspect.getdoc(act), subcommand_metavar=metavar)
        self.act, self.own_options = act, options

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """With --out a job is about to run, so its processes start before its options are read."""
        if _OUT in self.own_options and any(word.partition("=")[0] == "--out" for word in args):
            from ..shared.locks import cluster_lock, is_locked
            from ..shared.pool import starting_ahead
            from ..shared.settings import Settings

            settings = Settings.load()
            if not (settings.broker or is_locked(cluster_lock(settings)) or ctx.resilient_parsing):
                ctx.with_resource(starting_ahead(settings))
        return super().resolve_command(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(kinds())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        from ..shared.specs.parsing import parse_spec, read_job_file
        from .options import given_options, options_of, swept_options

        if cmd_name.startswith("-"):
            return None
        is_file = cmd_name.lower().endswith(".toml")
        kind, from_file = read_job_file(Path(cmd_name)) if is_file else (cmd_name, {})
        spec = spec_class(kind)

        def callback(**values: Any) -> None:
            own = {each.name: values.pop(each.name) for each in self.own_options if each.name}
            from ..scheduler.sweep import combinations

            each = swept_options(spec, values.pop("each"))
            given = given_options(spec, values)
            if both := each.keys() & given.keys():
                raise UserError(f"{min(both)} is given both on its own and in --each; drop one")
            folder = Path(cmd_name).parent if is_file else Path()
            specs = []
            for options in combinations({**from_file, **given}, each):
                for name in {"data", "join"} & {*given, *each}:  # not relative to the job file
                    options[name] = _from_here(options[name])
                try:
                    specs.append(parse_spec(kind, options, folder=folder))
                except UserError:
                    if own["dry_run"] and not own["as_json"]:
                        _show_columns(options, folder)
                    raise
            self.act(specs, list(each), **own)

        params: list[click.Parameter] = [*self.own_options, _EACH, *options_of(spec)]
        if "data" in spec.model_fields:
            params.insert(
                0, click.Argument(["data"], type=click.Path(readable=False), required=False)
            )
        return KindCommand(
            cmd_name,
            callback=callback,
            params=params,
            help=inspect.cleandoc(spec.__doc__ or "").replace("\nExample:", "\n\b\nExample:"),
        )


def _show_columns(options: dict[str, Any], folder: Path) -> None:
    """Options name columns, so whoever has them wrong needs to see those."""
    from ..scheduler.columns import reading_of
    from .display import show_preview

    if reading := reading_of(options, folder):
        show_preview({"reading": reading, "left_out": {}, "notes": [], "work": ""})


def _from_here(given: str | list[str]) -> Any:
    from ..shared.specs.sources import path_or_database

    if isinstance(given, list):
        return [_from_here(each) for each in given]
    return path_or_database(given, Path())


def _run(
    specs: list["Spec"],
    varied: list[str],
    out: Path | None,
    slots: int | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Run a job, show its progress and write its results."""
    from ..scheduler import Client
    from ..scheduler.out_folder import check_writable

    if dry_run or as_json:
        return _preview_all(specs, dry_run=dry_run, as_json=as_json)
    if out is None:
        raise click.UsageError("say where the results go with --out DIR")
    check_writable(out := out.expanduser())
    sweep, error = _answered(Client(slots=slots), specs, varied, out)
    if varied and any(_is_done(job) for job in sweep.jobs):
        deliver_sweep(sweep, out)
    if error is not None:
        raise error
    return None if varied else deliver(sweep.jobs[0], out)


def _is_done(job: "Job") -> bool:
    with suppress(JobFailed):  # it was deleted
        return job.status().state is State.DONE
    return False


def _answered(
    client: "Client", specs: list["Spec"], varied: list[str], out: Path
) -> tuple["Sweep", JobFailed | UserError | None]:
    """Run the jobs to their end, with the first one's error if any fails.

    At a terminal, ask their questions and go on.
    """
    from ..scheduler import Sweep
    from ..shared.specs.parsing import parse_spec
    from .questions import answer, can_ask, show_command

    answers = []
    while True:
        sweep = Sweep(client.submit_specs(specs), varied)
        try:
            follow(sweep, then=f"muster results {ids_of(sweep)} --out {_quoted(out)}")
            return sweep, None
        except JobFailed as error:
            return sweep, error
        except UserError as error:
            if not (error.questions and can_ask()):
                return sweep, error
            for job in sweep.jobs:
                job.delete()
            given = [spec.model_dump(mode="json", exclude_unset=True) for spec in specs]
            for options, spec in zip(given, specs, strict=True):
                if "data" in options:  # As JSON, a URL has lost its password.
                    options |= spec.model_dump(include={"data"})
            for question in error.questions:
                answers.append(answer(question))
                given = [answers[-1].applied_to(options) for options in given]
                if swept := answers[-1].options.keys() & varied:
                    raise UserError(
                        f"that answer sets {min(swept)}, so take it out of --each"
                    ) from None
            specs = [parse_spec(specs[0].kind, options) for options in given]
            show_command(answers)


def _submit(specs: list["Spec"], varied: list[str], dry_run: bool, as_json: bool) -> None:
    """Store a job, print its id and return at once."""
    from ..scheduler import Client

    if dry_run or as_json:
        return _preview_all(specs, dry_run=dry_run, as_json=as_json)
    client = Client()
    ids = [job.id for job in client.submit_specs(specs)]
    listed = " ".join(ids)
    if client.broker is None:
        what = "the jobs wait" if varied else "the job waits"
        click.echo(f"No cluster is up, so {what} for: muster wait {listed}", err=True)
    if varied:
        click.echo(f"For the table of their figures: muster results {listed} --out DIR", err=True)
    return click.echo("\n".join(ids))


def _quoted(path: Path) -> str:
    return command_line([click.format_filename(path)])


def _preview_all(specs: list["Spec"], *, dry_run: bool, as_json: bool) -> None:
    for spec in specs:
        if len(specs) > 1 and not as_json:
            click.echo(f"\n{printable(spec.name or '')}")
        _preview(spec, dry_run=dry_run, as_json=as_json)


def _preview(spec: "Spec", *, dry_run: bool, as_json: bool) -> None:
    from ..scheduler import Client
    from .display import show_preview

    if not dry_run:
        raise click.UsageError(
            "--json goes with --dry-run; a job's own figures are in summary.json"
        )
    preview = Client().preview(spec)
    if as_json:
        reading, left_out = preview["reading"] or {"columns": [], "notes": []}, preview["left_out"]
        found = {
            "columns": [
                {"role": "left out" if each["name"] in left_out else "", **each}
                for each in reading["columns"]
            ],
            "questions": [question.as_json() for question in preview["questions"]],
            "left_out": left_out,
            "notes": [*reading["notes"], *preview["notes"]],
            "work": preview["work"],
        }
        click.echo(json.dumps(found))
    else:
        show_preview(preview)
    if preview["questions"]:
        raise unanswered(preview["questions"])


@click.command()
@click.argument(
    "kind", shell_complete=lambda _, __, start: [k for k in kinds() if k.startswith(start)]
)
@click.option("--out", type=click.Path(path_type=Path), help="Default: KIND-example.")
def example(kind: str, out: Path | None) -> None:
    """Write a job file, and data for it, to start from."""
    write_example = pkgutil.resolve_name(WRITE_EXAMPLE)
    job_file = write_example(spec_class(kind), out or Path(f"{kind}-example"))
    click.echo(f"Wrote {job_file}. To run it: muster run {_quoted(job_file)} --out out/{kind}")


_OUT = click.Option(
    ["--out"], type=click.Path(path_type=Path), metavar="DIR", help="Write the results here."
)
_DRY_RUN = click.Option(
    ["--dry-run"], is_flag=True, help="Show how the data are read and how much work the job is."
)
_JSON = click.Option(["--json", "as_json"], is_flag=True, help="With --dry-run: for programs.")
_EACH = click.Option(
    ["--each"],
    multiple=True,
    metavar="KEY=A,B",
    help="A job for each of these values of an option; repeat it for every combination.",
)
COMMANDS = [
    KindGroup("run", _run, [_OUT, SLOTS, _DRY_RUN, _JSON]),
    KindGroup("submit", _submit, [_DRY_RUN, _JSON]),
    example,
]
