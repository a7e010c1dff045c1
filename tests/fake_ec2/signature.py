"""Checks Signature Version 4 by computing it again."""

import hashlib
import hmac
import re
from urllib.parse import urlsplit

from .wire import Refusal

AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)")


def digest(data):
    return hashlib.sha256(data).hexdigest()


def signature(secret, scope, signed, target, headers, body):
    url = urlsplit(target)
    lines = [f"{name}:{','.join(' '.join(v.split()) for v in headers.get_all(name, []))}" for name in signed.split(";")]
    query = "&".join(sorted(url.query.split("&")))
    request = "\n".join(["POST", url.path, query, *lines, "", signed, digest(body)])
    text = "\n".join(["AWS4-HMAC-SHA256", headers.get("X-Amz-Date", ""), scope, digest(request.encode())])
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def verify(keys, region, target, headers, body):
    """Returns the key that signed the request."""
    match = AUTHORIZATION.fullmatch(headers.get("Authorization", ""))
    if not match:
        raise Refusal("AuthFailure", "The request is not signed.")
    name, scope, signed, given = match.groups()
    key = keys.get(name)
    if key is None or headers.get("X-Amz-Security-Token") != key.token:
        raise Refusal("AuthFailure", "The access key or its session token is not known.")
    if scope != f"{headers.get('X-Amz-Date', '')[:8]}/{region}/ec2/aws4_request":
        raise Refusal("AuthFailure", f"The credential scope {scope} is wrong.")
    if "host" not in signed.split(";") or given != signature(key.secret, scope, signed, target, headers, body):
        raise Refusal("AuthFailure", "The signature does not match.")
    if key.has_expired():
        raise Refusal("RequestExpired", "Request has expired.")
    return key
