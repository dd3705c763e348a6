"""Commands for writing a catalog: demo, init, check and route."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from shunter.cli import options
from shunter.errors import ShunterError

app = typer.Typer()


@app.command()
def demo() -> None:
    """Watch the bundled support desk. It needs no key and no broker."""
    from shunter.demo.show import show

    show()


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="Where to start it.")] = Path()) -> None:
    """Start a project: a catalog, its agents and a few requests."""
    from importlib.resources import files

    starters = {
        folder / f.name: f for f in (files("shunter.cli") / "starter").iterdir() if f.is_file()
    }
    if existing := sorted(str(path) for path in starters if path.exists()):
        raise ShunterError(f"{existing[0]} exists, so nothing was written. Give another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, starter in sorted(starters.items()):
            path.write_bytes(starter.read_bytes())
            print(path)
    except OSError as error:
        raise ShunterError(f"{error.filename} cannot be written: {error.strerror}") from None
    print(
        f"Next: shunter run {folder / 'catalog.yaml'} {folder / 'requests.jsonl'}", file=sys.stderr
    )


@app.command()
def check(
    catalog: options.Catalog,
    code: Annotated[bool, typer.Option(help="Import the functions that it names.")] = True,
    classifier: Annotated[
        bool, typer.Option(help="Fit the classifier, to find intents that it confuses.")
    ] = True,
) -> None:
    """Check a catalog. Errors exit with 1; warnings do not."""
    from shunter.catalog.check import Problem
    from shunter.catalog.project import Project
    from shunter.roles import ROLES
    from shunter.router.fitting import classifier_for

    project = Project.load(catalog)
    found = project.catalog
    warnings = list(project.warnings)
    if code:
        warnings += project.check_code(ROLES, found.agents)
    for intent, other, share in (
        classifier_for(found, or_ngrams=True)[0].confusions() if classifier else ()
    ):
        message = (
            f"{share:.0%} of its examples are taken for {other}; tell them apart or merge them"
        )
        warnings.append(project.source.show(Problem(["intents", intent], message)))
    for warning in warnings:
        print(f"warning: {warning}")
    counts = (
        f"intents: {len(found.intents)}, agents: {len(found.agents)}, tools: {len(found.tools)}"
    )
    print(f"{catalog} is valid ({counts}; version {found.version})")


@app.command()
def route(
    catalog: options.Catalog,
    text: Annotated[str, typer.Argument(help="The request.")],
    context: options.Context = None,
    permissions: options.Permissions = None,
    intent: options.Intent = None,
    language: options.Language = None,
    tenant: options.Tenant = None,
    json: options.Json = False,
) -> None:
    """Explain a decision without running an agent, as if every agent were idle."""
    from shunter.catalog.project import Project
    from shunter.cli.views import Screen
    from shunter.client import make_request
    from shunter.router.fitting import fit
    from shunter.router.preview import preview

    screen = Screen(json=json)
    fields = {"context": options.pairs(context), "permissions": options.names(permissions)}
    known = {"intent": intent, "language": language, "tenant": tenant, "request_id": "preview"}
    request = make_request(text, fields | known)
    with screen.reserved():
        reader, _ = fit(Project.load(catalog).catalog, or_ngrams=True)
    decision = preview(request, reader)
    if json:
        return screen.data(decision)
    screen.line(decision["summary"])
    if decision["question"]:
        screen.line(decision["question"])
    for name, score in decision["scores"].items():
        screen.line(f"  intent {name}: {score:.2f}")
    for candidate in decision["candidates"]:
        scores = ", ".join(
            f"{part} {score:g}" for part, score in candidate.get("scores", {}).items()
        )
        why_not = f"excluded, {candidate.get('detail', 'it lacks the capability')}"
        screen.line(f"  agent {candidate['agent']}: {scores or why_not}")
    return None
