"""The Query protocol: flat parameters in, XML out."""

from datetime import datetime, timezone
from xml.sax.saxutils import escape

THROTTLED = "RequestLimitExceeded"
STATUSES = {
    THROTTLED: 503,
    "Unavailable": 503,
    "InternalError": 500,
    "InsufficientInstanceCapacity": 500,
    "InsufficientHostCapacity": 500,
    "InsufficientReservedInstanceCapacity": 500,
    "InsufficientCapacity": 500,
    "AuthFailure": 401,
    "UnauthorizedOperation": 403,
}


class Refusal(Exception):
    """A call that fails as a whole."""

    def __init__(self, code, message=None, status=None):
        super().__init__(code)
        self.code = code
        self.message = message or f"The request failed with {code}."
        self.status = status or STATUSES.get(code, 400)

    def document(self):
        error = {"Errors": {"Error": {"Code": self.code, "Message": self.message}}, "RequestID": "0"}
        return f'<?xml version="1.0" encoding="UTF-8"?>\n<Response>{xml(error)}</Response>'


def xml(value):
    """A dict is elements, without those that are None, and a list is `item` elements."""
    if isinstance(value, dict):
        return "".join(f"<{name}>{xml(child)}</{name}>" for name, child in value.items() if child is not None)
    if isinstance(value, list):
        return "".join(f"\n<item>{xml(child)}</item>" for child in value)
    return escape(str(value))


def document(action, body, namespace="http://ec2.amazonaws.com/doc/2016-11-15/"):
    root = f"{action}Response"
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<{root} xmlns="{namespace}">{xml(body)}</{root}>'


def timestamp(seconds, timespec="milliseconds"):
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec=timespec).replace("+00:00", "Z")


def tag_set(tags):
    return [{"key": key, "value": value} for key, value in tags.items()]


def values(params, name):
    """NAME.1, NAME.2 and so on."""
    found = []
    while (key := f"{name}.{len(found) + 1}") in params:
        found.append(params[key])
    return found


def groups(params, name):
    """The parameters under each of NAME.1, NAME.2 and so on, without that prefix."""
    found = []
    while True:
        prefix = f"{name}.{len(found) + 1}."
        group = {key.removeprefix(prefix): value for key, value in params.items() if key.startswith(prefix)}
        if not group:
            return found
        found.append(group)


def required(params, name):
    if name not in params:
        raise Refusal("MissingParameter", f"The request must contain the parameter {name}")
    return params[name]


def number(params, name, least, most, default=None):
    if default is not None and name not in params:
        return default
    text = required(params, name)
    if not text.isdecimal() or not least <= int(text) <= most:
        raise Refusal("InvalidParameterValue", f"Value ({text}) for parameter {name} is invalid.")
    return int(text)
