import re
import subprocess
import sys
from pathlib import Path

import pytest

from shunter.contracts.catalog import Catalog
from shunter.contracts.section import Section

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, code in enumerate(
        re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
    )
    if re.search(r"^ *print\(.*\n# ", code, re.M)  # those that show what they print
]


@pytest.mark.parametrize("code", PROGRAMS)
def test_a_program_prints_what_its_comments_say_and_exits_quietly(code, tmp_path):
    (tmp_path / "program.py").write_text(code, encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "program.py"],
        cwd=tmp_path,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert done.stdout.splitlines() == re.findall(r"^# (.*)", code, re.M), done.stderr
    assert (done.returncode, "Traceback" in done.stderr) == (0, False)


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (
                    f"{page.name}: {anchor}"
                )


def test_no_page_holds_an_unfilled_placeholder():
    for page in PAGES:
        assert not re.findall(r"@[A-Z][A-Z0-9_]*@", page.read_text(encoding="utf-8")), page.name


def sections_under(kind):
    return {found for sub in kind.__subclasses__() for found in (sub, *sections_under(sub))}


def test_the_catalog_page_or_one_that_it_links_to_names_every_key():
    page = (ROOT / "docs/catalog.md").read_text(encoding="utf-8")
    for name in set(re.findall(r"\]\(([\w-]+\.md)", page)):
        page += (ROOT / "docs" / name).read_text(encoding="utf-8")
    for section in sections_under(Section) - {Catalog}:
        for name, field in section.model_fields.items():
            assert re.search(rf"[` ]{field.alias or name}[`:]", page), f"{section.__name__}.{name}"
