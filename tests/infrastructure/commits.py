"""This module gets Shunter's code as it was at an earlier commit, from the checkout's history."""

import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from tests.infrastructure.programs import Unavailable, build_step, cached, require

RELEASE = "8ddec03"
_ROOT = Path(__file__).resolve().parents[2]


def source(commit):
    """Return the folder that holds that commit's `shunter` package, to put on `PYTHONPATH`.

    It runs on the libraries that are installed here, so they must be ones that it allows.
    """

    def unpack(scratch):
        git, archive = require("git", "install it"), scratch / "source.tar"
        try:
            build_step(
                git, "archive", "-o", archive, commit, "services", "pyproject.toml", cwd=_ROOT
            )
        except Unavailable as error:
            raise Unavailable(
                f"this checkout's history lacks the commit {commit}. Use a full clone, or run "
                f"`git fetch --unshallow`. {error}"
            ) from None
        (scratch / "tree").mkdir()
        build_step("tar", "-xf", archive, cwd=scratch / "tree")
        return scratch / "tree"

    tree = cached(f"commit-{commit}", unpack, announcement=f"Unpacking {commit}, once.")
    project = tomllib.loads((tree / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needs = map(Requirement, project["dependencies"] + project["optional-dependencies"]["postgres"])
    if unmet := [str(need) for need in needs if not _is_met(need)]:
        raise Unavailable(f"the commit {commit} needs {', '.join(unmet)}, which this Python lacks")
    return tree / "services"


def _is_met(need):
    if need.marker and not need.marker.evaluate():
        return True
    try:
        return need.specifier.contains(metadata.version(need.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False
