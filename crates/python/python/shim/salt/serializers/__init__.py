"""Data formats, for `__serializers__`."""

from salt.exceptions import SaltException, SaltRenderError


class DeserializationError(SaltRenderError, RuntimeError):
    pass


class SerializationError(SaltException, RuntimeError):
    pass
