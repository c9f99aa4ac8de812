"""A smart_open transport that stores objects in a dict. Only the bucket "bucket" exists."""

import io
from types import SimpleNamespace

from smart_open import transport


def register_memory_transport(monkeypatch, scheme="mem"):
    """Return the stored objects, by URI."""
    objects = {}

    class Writer(io.BytesIO):
        def close(self):
            if not self.closed:
                objects[self.name] = self.getvalue()
            super().close()

        def __exit__(self, error_type, *_):
            """As in smart_open's S3 writer, an exception aborts the upload."""
            io.BytesIO.close(self) if error_type else self.close()

    def open_uri(uri, mode, parameters):
        if not uri.startswith(f"{scheme}://bucket/"):
            raise LookupError("NoSuchBucket")
        if "w" in mode:
            return Writer()
        if uri not in objects:
            raise OSError("NoSuchKey")
        return io.BytesIO(objects[uri])

    module = SimpleNamespace(open_uri=open_uri, parse_uri=lambda uri: {"scheme": scheme})
    monkeypatch.setitem(transport._REGISTRY, scheme, module)
    monkeypatch.setattr(transport, "_ERRORS", {})  # of the transports whose libraries are missing
    return objects
