"""The guide to images, followed with buildah in place of Docker."""

import shlex
import tomllib
from importlib.metadata import version

import pytest
from packaging.requirements import Requirement

from tests.demo.test_demo import ENDINGS, endings
from tests.docs.examples import follow, run_commands, section
from tests.processes.program import ROOT

# It is a fifth the size of the default encoder, and has to be converted in the same way.
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PRIVATE = (".env", "gateway.env", "keys.txt", "shunter.db")
NO_HUB = {"HF_HUB_OFFLINE": "1"}
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
LOOK_AROUND = """
import importlib.metadata, os, sys
import a2a, avro, aws_msk_iam_sasl_signer, boto3, confluent_kafka, mcp, openai, psycopg, iniconfig
print("user", os.getuid())
print("writes", *(p for p in sys.argv[1:] if os.access(p, os.W_OK)))
print("has", *sorted(os.listdir()))
for each in importlib.metadata.distributions():
    print(each.name.lower().replace("_", "-"), each.version)
"""


@pytest.mark.timeout(1500)
def test_both_images_are_built_and_run_as_their_own_user_with_no_hub(buildah, tmp_path):
    def with_buildah(commands, folder, settings):
        printed = ""
        for line in commands.splitlines():
            match shlex.split(line):
                case ["docker", "build", "--tag", "shunter", source]:
                    buildah.build("shunter", source, BASE=buildah.base, ENCODER=ENCODER)
                case ["docker", "build", "--tag", tag, "."]:
                    make_it_a_users_own(folder)
                    buildah.build(tag, folder)
                case ["docker", "run", "--rm", image, *argv]:
                    printed += buildah.run(image, *argv, **NO_HUB)
                case _:
                    printed += run_commands(line, folder, settings)
        return printed

    page = section("how-to/build-an-image.md")
    printed = follow(page, tmp_path, {"PATH_TO_SHUNTER": str(ROOT)}, with_buildah)
    assert "n-grams alone" not in printed
    assert "could not be stored" not in printed

    # The demo names the default encoder, so here it goes on with n-grams.
    assert endings(buildah.run("shunter", "shunter", "demo", **NO_HUB)) == ENDINGS

    folders = ["/data", "/keys", "/home/shunter/.cache", "/project", "/opt/shunter", "/opt/encoder"]
    printed = buildah.run("desk", "python", "-c", LOOK_AROUND, *folders)
    found = dict(line.split(" ", 1) for line in printed.splitlines() if " " in line)
    assert (found["user"], found["writes"].split()) == ("10001", folders[:3])
    assert {"catalog.yaml", "desk.py"} <= set(found["has"].split())
    assert not set(PRIVATE) & set(found["has"].split())
    for extra in EXTRAS.keys() - {"dev", "docs"}:
        for name in (Requirement(each).name for each in EXTRAS[extra]):
            assert found[name] == version(name), name
    assert not {"pytest", "sphinx", "hatchling"} & set(found)

    (tmp_path / "requirements.txt").unlink()
    with pytest.raises(RuntimeError, match=r"catalog\.yaml:\d+: .*iniconfig"):
        buildah.build("broken", tmp_path)


def make_it_a_users_own(folder):
    """Give the project an encoder, a dependency, some secrets, and files for its owner alone."""
    with (folder / "catalog.yaml").open("a") as catalog:
        catalog.write(f"  encoder: {ENCODER}\n")
    with (folder / "desk.py").open("a") as code:
        code.write("import iniconfig\n")
    (folder / "requirements.txt").write_text(f"iniconfig=={version('iniconfig')}\n")
    for name in PRIVATE:
        (folder / name).write_text("secret")
    for file in folder.iterdir():
        file.chmod(0o600)
