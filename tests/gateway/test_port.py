"""The port on which a process serves HTTP."""

import socket

from shunter.gateway.server import open_port
from shunter.gateway.settings import GatewaySettings


def test_a_response_does_not_wait_for_its_headers_to_be_acknowledged():
    with (
        open_port(GatewaySettings(port=0), gateway=True) as port,
        socket.create_connection(port.listener.getsockname()),
        port.listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
