import base64
import hmac
import time


# headers is looked up by lower-case name; body is the raw bytes, before any parsing.
def deewan(secret, headers, body):
    expected = "sha256=" + sign(secret.encode(), "", body).hex()
    return is_equal(headers.get("x-deewan-signature", ""), expected)


def nextpdf(secret, headers, body):
    timestamp = headers.get("x-nextpdf-timestamp", "")
    expected = "sha256=" + sign(secret.encode(), f"{timestamp}.", body).hex()
    return is_equal(headers.get("x-nextpdf-signature", ""), expected) and is_recent(timestamp)


def standard(secret, headers, body):
    key = base64.b64decode(secret.removeprefix("whsec_") + "==")  # padding is optional
    timestamp = headers.get("webhook-timestamp", "")
    mac = sign(key, f"{headers.get('webhook-id', '')}.{timestamp}.", body)
    expected = "v1," + base64.b64encode(mac).decode()
    received = headers.get("webhook-signature", "").split()
    return any(is_equal(signature, expected) for signature in received) and is_recent(timestamp)


def sign(key, prefix, body):
    return hmac.digest(key, prefix.encode() + body, "sha256")


def is_equal(received, expected):
    return hmac.compare_digest(received.encode(), expected.encode())


def is_recent(timestamp):
    return timestamp.isdecimal() and abs(time.time() - int(timestamp)) <= 300
