from tests.gateway.rig import gateway_on
from tests.rig import quick_app


async def test_a_request_is_answered(rig):
    app = quick_app()

    @app.agent(examples=["where is my parcel"])
    def shipping(task):
        return f"Tomorrow, {task.tenant}."

    async with gateway_on(await rig.serve(app), {"shop": {"tenant": "acme"}}) as gateway:
        body = {"text": "where is my parcel"}
        assert (await gateway.post("/v1/requests", body)).status_code == 401
        assert (await gateway.post("/v1/requests", body, "shop")).json()["answer"] == (
            "Tomorrow, acme."
        )
