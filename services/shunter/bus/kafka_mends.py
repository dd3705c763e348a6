"""A fault of aiokafka 0.14 that no argument or subclass reaches, mended for the whole process.

Its consumer ignores the error that a coordinator gives while it is loading or after it has moved,
and takes the empty answer for a group with no offsets. It would then read a topic from its
beginning, and a source's records from before its `start` would be served.
"""

from functools import cache
from typing import Any

from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.errors import for_code
from aiokafka.protocol.commit import OffsetFetchRequest


@cache
def heed_errors_of_offset_fetches() -> None:
    send = GroupCoordinator._send_req

    async def checked(coordinator: GroupCoordinator, request: Any) -> Any:
        response = await send(coordinator, request)
        # Before version 2 of the response, each partition has the error, and aiokafka sees it.
        if isinstance(request, OffsetFetchRequest) and (code := getattr(response, "error_code", 0)):
            coordinator.coordinator_dead()
            raise for_code(code)(coordinator.group_id)
        return response

    GroupCoordinator._send_req = checked
