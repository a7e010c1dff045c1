"""The fake with STS's AssumeRole, which is signed for another service than EC2."""

from urllib.parse import parse_qsl

from . import signature
from .server import FakeEC2
from .wire import document, xml


class FakeEC2WithRoles(FakeEC2):
    def __init__(self):
        super().__init__()
        self.assumed = []  # (the key that signed, the parameters) of each accepted call

    def _signer(self, target, headers, body):
        match = signature.AUTHORIZATION.fullmatch(headers.get("Authorization", ""))
        if not match:
            return None
        name, scope, signed, given = match.groups()
        key = self.credentials.keys.get(name)
        if key is None or headers.get("X-Amz-Security-Token") != key.token:
            return None
        is_right = given == signature.signature(key.secret, scope, signed, target, headers, body)
        return key if is_right and scope.endswith(f"/{self.region}/sts/aws4_request") else None

    def answer(self, method, target, headers, body):
        params = dict(parse_qsl(body.decode()))
        if params.get("Action") != "AssumeRole":
            return super().answer(method, target, headers, body)
        with self.lock:
            key = self._signer(target, headers, body)
            if key is None:
                # STS quotes the canonical request, and with it the session token.
                error = {"Code": "SignatureDoesNotMatch", "Message": f"{headers.get('X-Amz-Security-Token')}"}
                return 403, xml({"ErrorResponse": {"Error": error}})
            self.assumed.append((key.id, params))
            result = {"AssumeRoleResult": {"Credentials": self.credentials._fields("role", "SessionToken")}}
            return 200, document("AssumeRole", result, "https://sts.amazonaws.com/doc/2011-06-15/")
