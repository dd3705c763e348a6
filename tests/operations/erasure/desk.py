"""A desk whose customers leave their data in every place that can hold any."""

import asyncio
from types import SimpleNamespace

from shunter import File
from shunter.contracts.request import retry_id
from shunter.ledger.index.store import Index
from tests.rig import quick_app, until

PLACES = ("text", "order", "receipt", "reply", "upload", "download", "step", "child", "signal")
PLACES += ("unclaimed", "session", "aside", "said", "failed", "refused", "envelope", "request")


def words_of(name):
    return {f"{name}.{place}" for place in (*PLACES, "customer")}


def desk(**policy):
    app = quick_app(**{"record": {"tool_calls": "masked"}} | policy)
    seen = SimpleNamespace(paid=[], released=[], ran=[], go=asyncio.Event())
    app.field("customer_id", pattern=r"[a-z]+\.customer|c-\d+", ask="Which customer?")
    app.field("email", kind="email")

    @app.tool(side_effect=True, once_per=["order"])
    def pay(order, idempotency_key, amount=1):
        seen.paid.append(order)
        if order == "flaky":
            raise TimeoutError
        return {"receipt": order.replace("order", "receipt")}

    @app.tool(side_effect=True)
    def release(idempotency_key, seat):
        if seat == "stuck":
            raise TimeoutError
        seen.released.append(seat)

    app.tool(name="hold", side_effect=True, undo="release")(lambda idempotency_key, seat: "held")

    @app.agent(tools=["pay"])
    async def refunds(task):
        seen.ran.append(task.request_id)
        order, _, amount = task.text.partition(" ")
        return (await task.call("pay", order=order, amount=int(amount or 1)))["receipt"]

    @app.agent(tools=["hold"])
    async def seats(task):
        await task.call("hold", seat=task.text)
        return task.ask("Anything else?")

    @app.agent(attachments="application/pdf")
    async def expenses(task):
        data = task.text.replace("text", "download").encode()
        return task.answer("Filed.", files=[File(name="copy.pdf", data=data)])

    @app.agent()
    async def delegates(task):
        await task.submit(
            task.text.replace("text", "child"), intent="echo", request_id=task.text[::-1]
        )
        return "Sent."

    @app.agent()
    async def watches(task):
        return str(await task.wait_for("traced", key=task.text, timeout="1d"))

    app.agent(name="echo")(lambda task: task.text)
    app.agent(name="account", inputs=["customer_id"])(lambda task: "Found.")
    app.agent(name="asks")(lambda task: "Thanks." if task.replies else task.ask("Which?"))
    app.agent(name="fails")(lambda task: task.abort(task.text))
    return app, seen


async def live(rig, name, tenant="default", customer=None):
    """Have one customer use every feature. Return the ids of their requests."""
    client, ids = rig.client, []
    context = {"customer_id": customer or f"{name}.customer"}

    async def run(place, intent, **fields):
        ids.append(f"{name}.request{len(ids)}")
        fields = {"context": context, "request_id": ids[-1], "intent": intent} | fields
        return await client.run(f"{name}.{place}", tenant=tenant, **fields)

    await run("order", "refunds")
    asked = await run("text", "asks")
    await client.answer(asked.request_id, asked.waits[0].wait_id, f"{name}.reply", tenant=tenant)
    await run("text", "expenses", attachments=[File(name="r.pdf", data=f"{name}.upload".encode())])
    steps = [{"id": "one", "intent": "echo"}, {"id": "two", "intent": "echo"}]
    await run("step " * 2000, None, plan={"steps": steps})
    await run("text", "delegates")
    ids.append((await client.wait(f"{name}.text"[::-1], tenant=tenant)).request_id)
    waiting = await run("text", "watches")
    await client.signal("traced", f"{name}.text", {"at": f"{name}.signal"}, tenant=tenant)
    await client.wait(waiting.request_id, tenant=tenant, final=True)
    await client.signal("other", data=context | {"at": f"{name}.unclaimed"}, tenant=tenant)
    failed = await run("failed", "fails")
    await client.retry(failed.request_id, tenant=tenant)
    ids.append(retry_id(tenant, failed.request_id))

    session = f"{name}.session"
    await run("text", "echo", session_id=session)
    await run("aside", "echo", session_id=session, context={})
    await client.take(session, by="maria", tenant=tenant)
    await client.say(session, f"{name}.said", tenant=tenant)
    await client.release(session, tenant=tenant)
    ids.append((await rig.ledger.session((tenant, session))).turns[-1].packet.request_id)

    refused = {"text": f"{name}.refused", "tenant": tenant, "context": context, "deadline": "x"}
    await rig.publish("requests", refused)
    data = {"text": f"{name}.envelope", "intent": "echo", "tenant": tenant, "context": context}
    ids.append(f"{name}.request{len(ids)}")
    envelope = {"specversion": "1.0", "type": "t", "source": "s", "id": ids[-1]}
    await rig.publish("requests", envelope | {"data": data | {"request_id": ids[-1]}})
    await client.wait(ids[-1], tenant=tenant)
    return ids


async def settle(rig, node):
    """Wait until every record has been served and committed, and the index has every event."""

    async def is_quiet():
        loops = node.loops.values()
        if any([await loop.subscription.behind() or loop.serving for loop in loops]):
            return False
        groups = {"requests": "router.requests", "commands": "keeper.commands"}
        lags = await rig.bus.lags(groups | {"events": "keeper.events"})
        return not any(lag[0] for lag in lags.values())

    await until(is_quiet)
    await node.outbox.acknowledge()
    return Index(rig.ledger)
