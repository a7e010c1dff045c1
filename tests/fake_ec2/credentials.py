"""The keys that EC2 accepts, and the services that issue temporary ones: IMDSv2, the container endpoint and STS."""

import json
import math
import time
from dataclasses import dataclass

from .wire import document, timestamp, xml

ROLES = "/latest/meta-data/iam/security-credentials/"
CONTAINER = "/container/credentials"


@dataclass
class Key:
    id: str
    secret: str
    token: str | None = None
    expires: float = math.inf
    source: str = "static"

    def has_expired(self):
        return time.time() >= self.expires


class Credentials:
    def __init__(self):
        self.keys = {"testing": Key("testing", "testing")}
        self.issued = []
        self.lifetime = 3600  # seconds, of keys issued from now on
        self.available = True
        self.overdue = False  # the metadata service cannot renew keys, and those past their date stay valid
        self.role = "berth-host"
        self.container_token = None  # if set, the Authorization that the container endpoint demands
        self.web_identity_token = "web-identity-token"
        self._sessions = {}

    def add(self, id, secret, token=None):
        self.keys[id] = Key(id, secret, token)

    def issue(self, source):
        n = len(self.issued) + 1
        expires = math.ceil(time.time() + self.lifetime)
        key = Key(f"TEMPORARY{n}", f"temporary/secret+{n}", f"session/token+{n}==", expires, source)
        self.keys[key.id] = key
        self.issued.append(key)
        return key

    def expire(self):
        """Ends every temporary key before the time that its holder was told."""
        for key in self.issued:
            key.expires = 0

    def _fields(self, source, token_name):
        key = self.issue(source)
        expiration = timestamp(time.time() - 600 if self.overdue else key.expires, "seconds")
        return {"AccessKeyId": key.id, "SecretAccessKey": key.secret, token_name: key.token, "Expiration": expiration}

    def metadata(self, method, path, headers):
        if (method, path) == ("PUT", "/latest/api/token"):
            ttl = headers.get("x-aws-ec2-metadata-token-ttl-seconds", "")
            if not ttl.isdecimal() or not 1 <= int(ttl) <= 21600:
                return 400, "Bad Request"
            session = f"metadata-session-{len(self._sessions)}"
            self._sessions[session] = time.time() + int(ttl)
            return 200, session
        if self._sessions.get(headers.get("x-aws-ec2-metadata-token"), 0) < time.time():
            return 401, "Unauthorized"
        if self.available and (method, path) == ("GET", ROLES):
            return 200, self.role
        if self.available and (method, path) == ("GET", ROLES + self.role):
            return 200, json.dumps({"Code": "Success", "Type": "AWS-HMAC", **self._fields("metadata", "Token")})
        return 404, "Not Found"

    def container(self, headers):
        if self.container_token is not None and headers.get("Authorization") != self.container_token:
            return 401, "Unauthorized"
        return (200, json.dumps(self._fields("container", "Token"))) if self.available else (500, "Unavailable")

    def assume_role(self, params):
        action = params["Action"]
        is_whole = params.get("RoleArn") and params.get("RoleSessionName")
        if not (self.available and is_whole and params.get("WebIdentityToken") == self.web_identity_token):
            error = {"Type": "Sender", "Code": "InvalidIdentityToken", "Message": "The token was not accepted."}
            return 400, xml({"ErrorResponse": {"Error": error}})
        result = {f"{action}Result": {"Credentials": self._fields("web-identity", "SessionToken")}}
        return 200, document(action, result, "https://sts.amazonaws.com/doc/2011-06-15/")
