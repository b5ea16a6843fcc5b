import http.client
import socket
import threading

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._ecs import agent
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError

REPLY = b'HTTP/1.0 200 OK\r\n\r\n{"Tasks": [{"Arn": "a/1", "KnownStatus": "PENDING"}]}'


def test_a_cut_list_of_tasks_is_an_error_and_an_agent_that_does_not_listen_has_none(monkeypatch):
    def answer(reply):
        with server.accept()[0] as caller:
            caller.recv(4096)
            caller.sendall(reply)

    def tasks(reply):
        threading.Thread(target=answer, args=[reply], daemon=True).start()
        return agent.known_tasks()

    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        connect = http.client.HTTPConnection
        monkeypatch.setattr(http.client, "HTTPConnection", lambda *_, **limit: connect(*server.getsockname(), **limit))
        assert agent.known_tasks() == []
        server.listen()
        assert tasks(REPLY) == ["a/1"]
        for length in range(len(REPLY)):
            with pytest.raises(FleetError, match="no whole answer"):
                tasks(REPLY[:length])
