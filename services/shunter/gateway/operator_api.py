"""This module holds the HTTP API's routes that only operators may call."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from shunter.contracts.recorded_call import RecordedCall
from shunter.core.tenant_limits import Standing
from shunter.errors import Refused, ShunterError
from shunter.gateway import openapi
from shunter.gateway.callers import APPROVE, Caller
from shunter.gateway.dependencies import Service, json_fields, operator
from shunter.gateway.problems import Problem
from shunter.gateway.service import outage_timeout
from shunter.ledger.index.usage import Usage, dimensions_in, totals
from shunter.ledger.tenant_standings import standings
from shunter.operations.bulk import Bulk, BulkReport, carry_out, choose
from shunter.operations.erasure.models import Erasure, ErasureReport
from shunter.operations.erasure.procedure import erase
from shunter.operations.shadow_report import ShadowReport, compare
from shunter.system.clock import ago

_BULK_SECONDS, _BULK_REQUESTS = 30, 10_000
_COMPARE_SECONDS = 60
_ERASE_SECONDS = 300

router = APIRouter(prefix="/v1", responses=openapi.PROBLEMS)

Operator = Annotated[Caller, Depends(operator)]


@router.get("/recorded-calls/{request_id:path}")
async def recorded_calls(
    request_id: str,
    caller: Operator,
    service: Service,
    tenant: Annotated[str | None, Query(description="The request's tenant.")] = None,
) -> list[RecordedCall]:
    """For an operator: list what `policy.record` has kept of a request's calls."""
    caller = caller.within(tenant)
    await service.entry(caller, request_id)
    async with outage_timeout():
        return await service.ledger.recorded_calls((caller.tenant, request_id))


@router.post(
    "/bulk", openapi_extra=openapi.body("Bulk", command="retry", status=["failed"], dry_run=True)
)
async def bulk(call: Request, caller: Operator, service: Service) -> BulkReport:
    """For an operator: retry, cancel, deny or reassign the requests that are selected.

    One call acts on as many as its `rate` allows in 30 seconds. Call again for the rest.
    """
    fields = await json_fields(call)
    if fields.get("by") not in (None, caller.name):
        raise Problem("forbidden", "by comes from the credential. Leave it out.")
    try:
        action = Bulk.of(fields | {"by": caller.name})
        action = action.but(tenant=caller.scope(action.tenant))
        if action.command in ("deny", "reassign"):
            caller.require(APPROVE, action.command)
        action = action.within(_BULK_SECONDS, _BULK_REQUESTS)
        async with outage_timeout(seconds=_BULK_SECONDS):
            report = await choose(service.bus, service.ledger, action)
    except Refused as error:
        raise error if isinstance(error, Problem) else Problem("invalid", str(error)) from None
    async with outage_timeout("Not all was sent. It is safe to repeat.", 2 * _BULK_SECONDS):
        return await carry_out(service.bus, service.ledger, action, report)


@router.post(
    "/erasures", openapi_extra=openapi.body("Erasure", field={"customer_id": "c-7"}, dry_run=True)
)
async def erasures(call: Request, caller: Operator, service: Service) -> ErasureReport:
    """For an operator: remove one person's data from the ledger for good."""
    named = (fields := await json_fields(call)).get("tenant")
    try:
        erasure = Erasure.of(fields | {"tenant": caller.tenant} if named is None else fields)
    except Refused as error:
        raise Problem("invalid", str(error)) from None
    erasure = erasure.but(tenant=caller.scope(erasure.tenant))
    async with outage_timeout("It has not finished, and is safe to repeat.", _ERASE_SECONDS):
        try:
            clock = service.view.clock
            return await erase(service.bus, service.ledger, erasure, clock, caller.name)
        except Refused as error:
            raise Problem("refused", str(error)) from None


@router.get("/tenants/{tenant:path}")
async def standing(tenant: str, caller: Operator, service: Service) -> Standing:
    """For an operator: say where a tenant stands against its `max_open` and its `budget`."""
    caller.scope(tenant)
    policy, now = service.view.catalog.policy, service.view.clock()
    async with outage_timeout():
        found = await standings(service.ledger, policy, [tenant], now)
    return found[0] if found else Standing(tenant=tenant)


@router.get("/usage")
async def usage(
    caller: Operator,
    service: Service,
    by: Annotated[str, Query(description="Any of tenant, agent and model.")] = "tenant",
    since: Annotated[str, Query(description="How far to go back, such as 2h or 7d.")] = "7d",
    tenant: Annotated[str | None, Query(description="Include only this tenant.")] = None,
) -> list[Usage]:
    """For an operator: total the requests, tokens and cost of a period."""
    try:
        groups, start = dimensions_in(by), ago(since, service.view.clock())
    except ShunterError as error:
        raise Problem("invalid", str(error)) from None
    async with outage_timeout():
        return await totals(service.ledger, groups, start, caller.scope(tenant))


@router.get("/shadows/{shadow}")
async def compare_shadow(
    shadow: str,
    caller: Operator,
    service: Service,
    since: Annotated[str | None, Query(description="How far to go back, such as 2h.")] = None,
    tenant: Annotated[str | None, Query(description="Include only this tenant.")] = None,
    limit: Annotated[int, Query(ge=1, le=10_000, description="Requests to read.")] = 10_000,
    examples: Annotated[int, Query(ge=0, le=1000, description="Runs to show.")] = 10,
) -> ShadowReport:
    """For an operator: compare a shadow's runs with those of the agent that it shadows."""
    view, tenant = service.view, caller.scope(tenant)
    try:
        start = None if since is None else ago(since, view.clock())
    except ShunterError as error:
        raise Problem("invalid", str(error)) from None
    async with outage_timeout("The ledger was too slow. Try a lower limit.", _COMPARE_SECONDS):
        try:
            return await compare(
                service.ledger,
                view.catalog,
                shadow,
                since=start,
                tenant=tenant,
                limit=limit,
                examples=examples,
            )
        except Refused as error:
            raise Problem("not_found", str(error)) from None
