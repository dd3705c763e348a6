"""The evaluation's report is no page of the console, but is held to the same checks."""

from playwright.async_api import expect

from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Goal
from shunter.evaluation import html_report, scoring
from shunter.evaluation.case_files import read_cases
from shunter.evaluation.trial import Trial
from tests.gateway.console.browser import check

BILLING, CARDS, LOANS = (
    f"customer_account_management_enquiry_about_{name}" for name in ("billing", "cards", "loans")
)
DECIDED = [
    (BILLING, BILLING, 4),
    (BILLING, None, 5),
    (BILLING, CARDS, 1),
    (CARDS, LOANS, 3),
    (None, LOANS, 2),
]


async def test_the_report_ranks_the_confusions_and_each_leads_to_its_cases(page, tmp_path):
    catalog = Catalog(intents={name: {"examples": [name]} for name in (BILLING, CARDS, LOANS)})
    pairs = [(label, decision) for label, decision, count in DECIDED for _ in range(count)]
    rows = (f"case {n} {'w' * 90},{label or ''}\n" for n, (label, _) in enumerate(pairs))
    (tmp_path / "cases.csv").write_text("text,label\n" + "".join(rows))
    file = read_cases(tmp_path / "cases.csv", catalog)
    trials = [
        Trial(case, Goal(intent=decision, confidence=0.8, scores={decision or CARDS: 0.8}))
        for case, (_, decision) in zip(file.cases, pairs, strict=True)
    ]
    path = tmp_path / "report.html"
    report = scoring.report(trials, file, catalog)
    path.write_text(html_report.page("Cases", report, trials), encoding="utf-8")

    await page.goto(path.as_uri())
    await expect(page.locator(".ranked li")).to_have_text(
        [
            f"{CARDS} was taken for {LOANS} 3 of 3",
            f"Out of scope was taken for {LOANS} 2 of 2",
            f"{BILLING} was taken for {CARDS} 1 of 10",
            f"{BILLING} was not routed 5 of 10",
        ]
    )
    await check(page)
    await page.locator(".ranked a").first.click()
    await expect(page.locator(":target + ul bdi")).to_contain_text(
        ["case 10", "case 11", "case 12"]
    )
