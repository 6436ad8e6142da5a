"""A file that the reader opens on the page, read as every command reads one."""

import json
import re
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from lab.files.options import ReadOptions
from lab.files.table import open_table
from labcore.engine.errors import BadInput
from labcore.engine.values import Value

MOST_BYTES = 32_000_000
MOST_ROWS = 1_000


class Entry(Value):
    id: str
    text: str
    error: str | None


class Upload(Value):
    texts: list[Entry]
    rows: int  # in the file, which may be more

    def json_text(self) -> str:
        """Unlike Pydantic's, this can carry half of a surrogate pair, which scoring then refuses by its place."""
        return json.dumps(self.model_dump())


def open_upload(name: str, content: bytes, options: ReadOptions) -> Upload:
    with TemporaryDirectory() as folder:
        path = Path(folder) / ("_" + re.sub(r"[^A-Za-z0-9.-]", "_", name)[-100:])
        path.write_bytes(content)
        try:
            with open_table(path, options) as table:
                texts = [Entry(id=str(t.id), text=t.text, error=t.error) for t in islice(table.texts(), MOST_ROWS)]
                return Upload(texts=texts, rows=table.size)
        except BadInput as error:
            message = str(error).replace(str(path), name)
            raise BadInput(re.sub("--(?:text-column|encoding|sheet)", "\u201cFile options\u201d", message)) from None
