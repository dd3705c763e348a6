"""This module holds the commands for writing a catalog: demo, init, check and route."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from shunter.cli import options
from shunter.cli.command_setup import Output, command
from shunter.errors import ShunterError

app = Typer()

_DOCKER_FILES = ("Dockerfile", ".dockerignore")


@command(app)
def demo() -> None:
    """Watch the bundled support desk. It needs no key and no broker."""
    from shunter.cli.demo import show

    show()


@command(app)
def init(
    folder: Annotated[Path, Argument(help="Write the files here.")] = Path(),
    only_docker: Annotated[
        bool,
        Option(
            "--only-docker", help="Write only the files for an image, for a project that exists."
        ),
    ] = False,
) -> None:
    """Start a project, with a catalog, its agents, a few sample requests and a Dockerfile."""
    from importlib.resources import files

    bundled = files("shunter.cli") / "starter"
    starters = {folder / f.name: f for f in bundled.iterdir() if f.is_file()}
    docker = {path: file for path, file in starters.items() if path.name in _DOCKER_FILES}
    if only_docker:
        starters = docker
    elif any(path.exists() for path in docker):  # The folder has an image of its own.
        starters = {path: file for path, file in starters.items() if path not in docker}
    if existing := sorted(str(path) for path in starters if path.exists()):
        fix = "Move it away." if only_docker else "Give another folder, or --only-docker."
        raise ShunterError(f"{existing[0]} exists, so nothing was written. {fix}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, starter in sorted(starters.items()):
            path.write_bytes(starter.read_bytes())
            print(path)
    except OSError as error:
        raise ShunterError(f"{error.filename} cannot be written: {error.strerror}") from None
    run = f"shunter run {folder / 'catalog.yaml'} {folder / 'requests.jsonl'}"
    print("Next:", f"docker build {folder}" if only_docker else run, file=sys.stderr)


@command(app)
def check(
    catalog: options.Catalog,
    code: Annotated[bool, Option(help="Import the functions that the catalog names.")] = True,
    classifier: Annotated[
        bool, Option(help="Fit the classifier, to find intents that it confuses.")
    ] = True,
    workers: Annotated[
        list[str] | None,
        Option(
            metavar="ROLES=SECONDS",
            help="Give a group of workers, as its --only and the time that it gets to stop. "
            "Repeat it for each group. Every agent must then have a worker with time enough.",
        ),
    ] = None,
    require_outage: Annotated[
        bool, Option("--require-outage", help="Refuse a catalog that has no policy.outage.")
    ] = False,
) -> None:
    """Check a catalog for mistakes. The exit status is 1 for an error, and 0 for warnings."""
    from shunter.catalog.checks import Problem
    from shunter.catalog.project import Project
    from shunter.operations import rollout_checks
    from shunter.router.classifier_setup import classifier_for
    from shunter.server.roles import ROLES

    project = Project.load(catalog)
    found = project.catalog
    project.source.refuse(rollout_checks.problems(found, workers or [], require_outage))
    warnings = list(project.warnings)
    if code:
        warnings += project.check_code(ROLES, found.agents)
    confusions = classifier_for(found, or_ngrams=True)[0].confusions() if classifier else ()
    for intent, other, share in confusions:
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


@command(app)
def route(
    screen: Output,
    catalog: options.Catalog,
    text: Annotated[str, Argument(help="Give the text of the request.")],
    context: options.Context = None,
    permissions: options.Permissions = None,
    intent: options.Intent = None,
    language: options.Language = None,
    tenant: options.Tenant = None,
) -> None:
    """Show how a request would be routed if every agent were idle, and why. No agent runs."""
    from shunter.catalog.project import Project
    from shunter.observability.request_history import deciding_scores, explain_ground
    from shunter.operations import route_preview
    from shunter.router import preview
    from shunter.router.classifier_setup import fit
    from shunter.sdk.client import make_request

    fields = {"context": options.pairs(context), "permissions": options.names(permissions)}
    known = {"intent": intent, "language": language, "tenant": tenant, "request_id": "preview"}
    request = make_request(text, fields | known)
    with screen.reserved():
        project = Project.load(catalog)
        project.import_code(["router"], [])
        detector, _ = fit(project.catalog, or_ngrams=True)
        screening = preview.screen(request, project.catalog, project.code)
    decision = route_preview.preview(request, detector, screening)
    if screen.json:
        return screen.data(decision)
    screen.line(decision["summary"])
    if ground := explain_ground(decision):
        screen.line(ground)
    if decision["question"]:
        screen.line(decision["question"])
    for name, score in deciding_scores(decision).items():
        screen.line(f"  intent {name}: {score:.2f}")
    for candidate in decision["candidates"]:
        parts = candidate.get("scores", {})
        scores = ", ".join(f"{part} {score:g}" for part, score in parts.items())
        why_not = f"excluded, {candidate.get('detail', 'it lacks the capability')}"
        screen.line(f"  agent {candidate['agent']}: {scores or why_not}")
    for step in decision["steps"]:
        notes = [f"after {', '.join(step['after'])}"] * bool(step["after"]) + step["notes"]
        when = f" ({'; '.join(notes)})" if notes else ""
        screen.line(f"  step {step['id']}{when}: {step['summary']}")
    return None
