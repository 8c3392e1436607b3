"""A control that takes a file by its path, or by an upload of any size."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from ..errors import Error
from ..io.dump import check_size
from .bundle import STATIC_DIRECTORY


@dataclass
class Upload:
    """A file that the browser sends in chunks. Its directory goes when the object does."""

    id: str
    name: str
    size: int
    directory: tempfile.TemporaryDirectory[str]
    received_size: int = 0
    error: str = ""

    @property
    def path(self) -> Path:
        return Path(self.directory.name, self.name)

    @property
    def is_complete(self) -> bool:
        return self.received_size == self.size and not self.error


class FileField(anywidget.AnyWidget):
    """`value` is a typed path, or the name of an uploaded file."""

    _esm = STATIC_DIRECTORY / "forms/file_field.js"
    _css = STATIC_DIRECTORY / "forms/forms.css"
    value = traitlets.Unicode().tag(sync=True)
    description = traitlets.Unicode().tag(sync=True)
    status = traitlets.Unicode().tag(sync=True)

    def __init__(self, description: str, on_reload: Callable[[], None]) -> None:
        """`on_reload` is called when the file must be read again, although `value` is the same."""
        self.upload: Upload | None = None
        self._on_reload = on_reload
        super().__init__(description=description, layout={"flex": "1 1 100%"})
        self.on_msg(self._handle_message)

    def get_path(self) -> Path | None:
        """Return the file to read, or None if there is none yet."""
        if self.upload is None:
            text = self.value.strip().strip("'\"")  # File managers copy paths in quotes.
            return Path(text).expanduser() if text else None
        if self.upload.error:
            raise Error(f"The upload of {self.upload.name} failed. {self.upload.error}")
        return self.upload.path if self.upload.is_complete else None

    @traitlets.validate("value")
    def _forget_upload(self, proposal: Any) -> str:
        if self.upload and proposal["value"] != self.upload.name:
            self._discard_upload()
        return proposal["value"]

    def _discard_upload(self) -> None:
        if self.upload:
            self.send({"type": "end", "id": self.upload.id})
            self.upload.directory.cleanup()
        self.upload, self.status = None, ""

    def _submit(self, value: str) -> None:
        if value == self.value:
            self._on_reload()
        else:
            self.value = value

    def _handle_message(self, _: object, message: dict[str, Any], buffers: Sequence[bytes]) -> None:
        if message["type"] == "submit":
            self._submit(message["value"])
        elif message["type"] == "start":
            self._discard_upload()
            directory = tempfile.TemporaryDirectory(prefix="tensorlab-upload-")
            name = Path(message["name"]).name
            self.upload = Upload(message["id"], name, message["size"], directory)
            self._submit(name)
            self._receive_chunk(self.upload, b"")
        elif self.upload and self.upload.id == message["id"]:
            if message["type"] == "fail":
                self.upload.error = message["reason"]
            elif not len(buffers[0]):
                self.upload.error = "The file became shorter while it was being read."
            self._receive_chunk(self.upload, buffers[0] if buffers else b"")

    def _receive_chunk(self, upload: Upload, chunk: bytes) -> None:
        try:
            check_size(upload.size, subject="an upload")
            with upload.path.open("ab") as file:
                upload.received_size += file.write(chunk)
        except (Error, OSError) as error:
            upload.error = str(error)
        if not upload.error and upload.received_size < upload.size:
            self.send({"type": "request_chunk", "id": upload.id, "offset": upload.received_size})
            return
        self.status = "" if upload.error else f"uploaded, {upload.size:,} bytes"
        self.send({"type": "end", "id": upload.id})
        self._on_reload()
