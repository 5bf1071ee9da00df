"""YAML, by Brine's own serializer."""

from __future__ import annotations

from typing import Any

from brine_host.native import call

from . import DeserializationError, SerializationError

available = True


def serialize(obj: Any, **options: Any) -> Any:
    try:
        return call("slsutil.serialize", "yaml", obj, **options)
    except Exception as error:
        raise SerializationError(str(error)) from None


def deserialize(stream_or_string: Any, **options: Any) -> Any:
    text = stream_or_string.read() if hasattr(stream_or_string, "read") else stream_or_string
    try:
        return call(
            "slsutil.deserialize", "yaml", text.decode() if isinstance(text, bytes) else text, **options
        )
    except Exception as error:
        raise DeserializationError(str(error)) from None
