"""The HTTP server and the record of calls. Calls take effect one at a time, under the world's lock."""

import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from . import signature
from .credentials import CONTAINER, Credentials
from .faults import LAUNCHES, Fault, Faults
from .launches import Launcher
from .listings import LISTINGS
from .wire import Refusal, document
from .world import World


@dataclass
class Call:
    action: str  # for the metadata service "metadata", and for the container endpoint "container"
    params: dict
    time: float
    key: str | None = None
    fault: str | None = None
    error: str | None = None  # the code with which the whole call failed
    errors: list = field(default_factory=list)  # the codes of the pools that fell short
    wanted: int = 0
    launched: list = field(default_factory=list)
    replayed: bool = False


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        reply = self.server.ec2.answer(self.command, self.path, self.headers, body) if len(body) == length else None
        if reply is None:
            self.close_connection = True
            return
        status, text, *headers = reply
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.send_header("Content-Length", len(text.encode()))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_PUT = do_POST = answer

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, ec2, host):
        super().__init__((host, 0), Handler)
        self.ec2 = ec2
        self.crashes = []
        self.connections = set()

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):
            self.crashes.append(traceback.format_exc())


class FakeEC2(World, Faults):
    """Serves from its creation until `close`."""

    def __init__(self, region="us-east-1", host="127.0.0.1"):
        World.__init__(self)
        Faults.__init__(self)
        self.region = region
        self.credentials = Credentials()
        self._calls = []
        self._launcher = Launcher(self)
        self._server = Server(self, host)
        self.url = f"http://{host}:{self._server.server_port}"
        self.container_url = self.url + CONTAINER
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.heal()
        self._server.shutdown()
        for connection in list(self._server.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._server.server_close()
        assert not self._server.crashes, self._server.crashes[0]

    def environment(self):
        """Variables that send a client here, and nowhere else."""
        return {
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_REGION": self.region,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.url,
            "no_proxy": self._server.server_address[0],
        }

    def calls(self, *actions):
        """The calls so far, or those of some actions. "launch" stands for both launch calls."""
        actions += LAUNCHES if "launch" in actions else ()
        with self.lock:
            return [call for call in self._calls if not actions or call.action in actions]

    def answer(self, method, target, headers, body):
        """Returns (status, text, any headers), or None to close the connection."""
        params = dict(parse_qsl(body.decode() or target.partition("?")[2], keep_blank_values=True))
        service = "metadata" if target.startswith("/latest/") else "container" if target == CONTAINER else None
        with self.lock:
            call = Call(service or params.get("Action", ""), params, time.time())
            self._calls.append(call)
            fault = Fault("none")
            try:
                if service is None and call.action != "AssumeRoleWithWebIdentity":
                    call.key = signature.verify(self.credentials.keys, self.region, target, headers, body).id
                fault = self.next_fault(call.action)
                call.fault = None if fault.kind in ("none", "short") else fault.kind
                reply = self._suffer(fault) or self._route(call, fault, method, target, headers)
            except Refusal as refusal:
                call.error = refusal.code
                reply = refusal.status, refusal.document(), *fault.headers.items()
            if call.fault:
                self.injected[call.fault] += 1
        fault.arrived.set()
        if fault.kind == "held":
            fault.released.wait()
        return None if fault.kind in ("lost", "dropped") else reply

    @staticmethod
    def _suffer(fault):
        """The reply of a fault that keeps the call from taking effect."""
        if fault.kind in ("error", "throttled"):
            raise Refusal(fault.codes[0], status=fault.status)
        return (fault.status, fault.text) if fault.kind in ("garbled", "dropped") else None

    def _route(self, call, fault, method, target, headers):
        if call.action == "metadata":
            return self.credentials.metadata(method, target, headers)
        if call.action == "container":
            return self.credentials.container(headers)
        if call.action == "AssumeRoleWithWebIdentity":
            return self.credentials.assume_role(call.params)
        if call.params.get("Version") != "2016-11-15":
            raise Refusal("NoSuchVersion", "The requested version of service AmazonEC2 does not exist")
        self.advance()
        if call.action in LAUNCHES:
            result = self._launcher.launch(call, fault)
        elif call.action == "TerminateInstances":
            result = self._launcher.terminate(call)
        elif call.action == "CancelSpotInstanceRequests":
            result = self._launcher.cancel_spot_requests(call)
        elif call.action in LISTINGS:
            result = LISTINGS[call.action](self, call.params)
        else:
            raise Refusal("InvalidAction", f"The action {call.action} is not valid for this web service.")
        return 200, document(call.action, {"requestId": len(self._calls), **result})
