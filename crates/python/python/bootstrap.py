"""The argument of `python3 -c`. It takes the rest of the host from Brine, over standard input."""

import sys

# The working directory may be anyone's, so nothing is imported from it.
sys.path[:] = [folder for folder in sys.path if folder]

import importlib.machinery
import importlib.util
import json
import os
import types


class Embedded:
    """Imports modules whose source is in Brine's executable."""

    def __init__(self, files: "dict[str, str]") -> None:
        self.files = files

    def path_of(self, name: str) -> "str | None":
        stem = name.replace(".", "/")
        return next((path for path in (stem + "/__init__.py", stem + ".py") if path in self.files), None)

    def find_spec(self, name: str, *_: object) -> "importlib.machinery.ModuleSpec | None":
        path = self.path_of(name)
        if path is None:
            return None
        is_package = path.endswith("/__init__.py")
        return importlib.machinery.ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, _spec: object) -> None:
        return None

    def get_source(self, name: str) -> str:
        return self.files[self.path_of(name) or name]

    def exec_module(self, module: types.ModuleType) -> None:
        path = f"brine:{self.path_of(module.__name__)}"
        exec(compile(self.get_source(module.__name__), path, "exec"), vars(module))


def main() -> None:
    # The channel moves to a descriptor that programs started from here do not inherit.
    descriptor = os.dup(0)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    reader = os.fdopen(descriptor, "rb")
    sources = json.loads(reader.readline().decode())
    if sys.hexversion < 0x03080000:
        sys.exit("Brine needs Python 3.8 or later, and this is " + sys.version.split()[0])

    found = importlib.util.find_spec("salt")
    # A bare folder named `salt` is a namespace package, and has no origin.
    has_salt = found is not None and found.origin is not None
    files = sources["host"] if has_salt else dict(sources["host"], **sources["shim"])
    sys.meta_path.insert(0, Embedded(files))
    importlib.import_module("brine_host.server").serve(reader, has_salt)


main()
