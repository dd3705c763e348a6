"""The simulated desk's catalog, and the changes that an operator makes to it."""

from copy import deepcopy

from shunter.classifier.model import Guess
from shunter.router.intent_detection import IntentDetector

# Agents ask for 50, or now and then 60. An approver may make that 30, 45 or 70.
RULES = [
    {"when": {"amount": {"over": 55}}, "by": "finance", "people": 3, "may_edit": ["amount"]},
    {"when": {"amount": {"over": 40}}, "by": "supervisor", "people": 2, "may_edit": ["amount"]}
    | {"escalate": {"after": 1.5, "to": "manager"}},
]
# What each side effect's provider can do, and what the catalog asks of it.
PAYMENTS = {
    "cash": {},
    "card": {"reconcile": "desk:find_card"},
    "wallet": {"reconcile": "desk:find_wallet", "deduplicates": True},
    "gift": {"deduplicates": True},
    "voucher": {"reconcile": "desk:find_voucher", "once_per": ["order_id"]},
    "payout": {"reconcile": "desk:find_payout", "approval": True},
    "grant": {"reconcile": "desk:find_grant", "deduplicates": True, "approval": True},
    "wire": {"reconcile": "desk:find_wire", "once_per": ["order_id"], "approval": RULES},
    "credit": {"reconcile": "desk:find_credit", "deduplicates": True, "once_per": ["order_id"]},
    "split": {"reconcile": "desk:find_split", "distinct_by": ["part"]},
    "bonus": {"deduplicates": True, "distinct_by": ["part"], "once_per": ["order_id", "part"]},
}
AGENTS = ("tracker", "courier", "cashier", "teller", "drafter", "helper", "admin", "spare")
COORDINATORS = ("surveyor", "planner", "supervisor")
LEASE = 4
STEPS = 8
_TENANTS = ({}, {"umbra": {"max_open": 8}}, {"umbra": {"weight": 3, "rate": "10/s"}})
_LIMITS = ({}, {"rate": "20/s"}, {"rate": "10/s", "concurrency": 8})


def first(chance):
    def agent(name, capabilities, **settings):
        basics = {"run": f"desk:{name}", "timeout": 3, "concurrency": chance.choice((2, 4, 50, 50))}
        return {name: basics | {"capabilities": capabilities} | settings}

    paying = {name: {"tools": ["orders", name]} for name in PAYMENTS}
    paying["split"]["tools"].append("gift")  # so that one task has two side effects
    return {
        "intents": {
            "track": {"inputs": ["order_id"]},
            "complain": {"review": True},
            **{name: {"inputs": ["order_id"]} for name in ("survey", "arrange", "oversee")},
            "audit": {"plan": ["survey", {"intent": "track", "for_each": "survey.items"}]},
            "erase": {"permissions": ["admin"]},
            **{
                name: {
                    "inputs": ["order_id", "customer_id"],
                    "risk": "high",
                    "permissions": ["pay"],
                    "confirm": chance.choice(("unless_plain",) * 3 + ("when_doubted", "always")),
                }
                for name in PAYMENTS
            },
        },
        "fields": {
            "order_id": {"pattern": r"O\d{4}"},
            "customer_id": {"from": "context"},
            "locale": {"public": True},
            "card_number": {"pattern": r"\d{16}", "sensitive": True},
        },
        "agents": {
            **agent(
                "tracker",
                {"track": {"tools": ["orders"]}},
                hands_off_to=["courier", "card"],
                rate=chance.choice((None, "5/s")),
            ),
            # It can do more than the tracker, so it may not take over from it.
            **agent(
                "courier",
                {"track": {"tools": ["orders", "gift"]}},
                hands_off_to=["tracker", "cashier"],
                quality=0.85,
                accepts="desk:accepts",
            ),
            **agent("cashier", paying, max_risk="high", inputs=["card_number"], timeout=LEASE * 2),
            **agent("teller", paying, max_risk="high", hands_off_to=["tracker"]),
            **agent("drafter", {"draft": {"tools": ["orders"]}}, max_risk="high"),
            **agent("helper", {"help": {"tools": []}}),
            **agent("surveyor", {"survey": {"tools": ["orders"]}}),
            **agent("planner", {"arrange": {"tools": []}}, plans=["survey", "track", *PAYMENTS]),
            **agent("supervisor", {"oversee": {"tools": []}}, hands_off_to=["survey", "tracker"]),
            **agent("admin", {"erase": {"tools": ["orders"]}}, permissions=["admin"]),
        },
        "tools": {
            "orders": {"run": "desk:orders", "timeout": 1} | chance.choice(_LIMITS),
            **{
                name: {"run": f"desk:{name}", "timeout": 1, "side_effect": True}
                | {"permissions": ["pay"]}
                | settings
                for name, settings in PAYMENTS.items()
            },
        },
        "policy": {
            "encoder": "none",
            "lease": LEASE,
            "pickup": chance.choice((4, 8)),
            "retries": chance.choice((1, 2)),
            "max_backoff": 2,
            "max_handoffs": chance.choice((1, 3)),
            "max_crashes": chance.choice((2, 3)),
            "budget": {"time": 40, "attempts": 8, "tokens": 2000, "cost": 10},
            "plans": {"steps": STEPS, "replans": 2},
            "context": {"tokens": chance.choice((20, 4000))},
            "expiry": {"question": 8, "approval": 8, "review": chance.choice((8, 86400))},
            "circuit": {"cooldown": 2, "patience": 4},
            "stand_ins": {"card": "draft", "cash": "draft", "voucher": "draft"},
            "catch_all": "helper",
            "guards": chance.choice(([], ["desk:guard"])),
            "guard_timeout": 2,
            "tenants": chance.choice(_TENANTS),
            "validators": chance.choice(([], ["desk:validate"])),
            "shortcuts": chance.choice((True, True, False)),
            "on_review": chance.choice((None, None, "desk:open_ticket")),
            "on_wait": chance.choice((None, "desk:notify")),
            "on_denied": chance.choice(("review", "reject")),
        },
    }


def changed(original, chance):
    """The first catalog with up to two changes, so each change is also undone in time."""
    data = deepcopy(original)
    for change in chance.sample(_CHANGES, chance.randrange(3)):
        change(data)
    return data


def _retire_teller(data):
    del data["agents"]["teller"]


def _hire_spare(data):
    data["agents"]["spare"] = data["agents"]["tracker"] | {"run": "desk:spare", "share": 0.5}


def _cut_edges(data):
    data["agents"]["tracker"]["hands_off_to"] = []


def _guard_tracking(data):
    data["intents"]["track"]["permissions"] = ["pay"]


def _lower_clearance(data):
    data["agents"]["cashier"]["max_risk"] = "medium"


def _take_capability(data):
    held = data["agents"]["cashier"]["capabilities"]
    data["agents"]["cashier"]["capabilities"] = {n: held[n] for n in held if n != "wallet"}


def _drop_intent(data):
    del data["intents"]["gift"]


def _drop_catch_all(data):
    del data["policy"]["catch_all"]


_CHANGES = (
    *(_retire_teller, _hire_spare, _cut_edges, _guard_tracking),
    *(_lower_clearance, _take_capability, _drop_intent, _drop_catch_all),
)


def fit(catalog):
    """In place of the classifier: sure of a text that begins with an intent's name, or two."""

    def classify(text, boosts=None):
        word, *rest = text.split()
        if rest[:1] == ["and"] and word != rest[1] and {word, rest[1]} <= catalog.intents.keys():
            both = ((word, 1.0), (rest[1], 1.0))
            return Guess(both, 1.0, 1.0, mentions=both, wordings=(word, rest[1]))
        if word in catalog.intents:
            return Guess(((word, 1.0),), confidence=1.0, margin=1.0)
        return Guess((("track", 0.3), ("card", 0.2)), confidence=0.3, margin=0.1)

    return IntentDetector(catalog, classify), "none"
