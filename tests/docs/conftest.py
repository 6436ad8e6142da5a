import random
import re
import shlex
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from lab.files.output import write_rows
from tests import made_up
from tests.conftest import bring
from tests.docs.manual import APPS, blocks, commands, invoke
from tests.release.conftest import free_port

OPTIONAL = re.compile(r" \[[^\]]*\](?:\.\.\.)?")
# These record how a figure was measured, on public data that is not in the repository.
RECORDS = re.compile(r" corpus/\*| edits/")
SERVERS = {"lab serve": "8080", "lab ui": "8081", "dask scheduler": "8786", "dask worker": "8786"}


class Reader:
    """Follows a page. `instead` has what stands in for its placeholders, and `added` what makes a command quick."""

    def __init__(self, home, stack):
        self.home, self.stack, self.runs, self.said = home, stack, [], {}
        self.ports = {port: str(free_port()) for port in SERVERS.values()}
        self.instead, self.added, self.before = dict(self.ports), {}, {}

    def has(self, **models):
        for name, model in models.items():
            bring(self.home, model, name.replace("_", "-"))

    def writes(self, rows, *names):
        for name in names:
            write_rows(Path(name), {key: type(value) for key, value in rows[0].items()}, rows)

    def types(self, line):
        result = invoke(line)
        said_no = "--fail-on-regression" in line and result.exit_code == 1 and "McNemar" in result.stdout
        assert result.exit_code == 0 or said_no, f"{line}\n{result.stderr}"
        if line.startswith("lab grade"):
            self.runs += re.findall(r"^Run (\w{12})", result.stdout, re.MULTILINE)

    def follows(self, page):
        for written in commands(page, (*APPS, "dask", "curl")):
            if RECORDS.search(written):
                continue
            for start, prepare in self.before.items():
                if written.startswith(start):
                    prepare()
            line = self._own(OPTIONAL.sub("", written))
            line = " ".join([line, *(more for start, more in self.added.items() if written.startswith(start))])
            if server := next((each for each in SERVERS if line.startswith(each)), None):
                self._starts(server, line)
            elif line.startswith("curl"):
                subprocess.run([*shlex.split(line), "--fail", "--noproxy", "*"], check=True, capture_output=True)
            else:
                self.types(line)

    def runs_python(self, page, **names):
        for block in blocks(page, "python"):
            exec(self._own(block), names)
        return names

    def _own(self, text):
        runs = zip(re.findall(r"\bRUN\w*", text)[::-1], self.runs[::-1], strict=False)
        for placeholder, own in [*self.instead.items(), *runs]:
            text = text.replace(placeholder, own)
        return text

    def _starts(self, server, line):
        program, *words = shlex.split(line)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        process = self.stack.enter_context(subprocess.Popen([Path(sys.executable).with_name(program), *words], **pipes))
        self.stack.callback(process.terminate)
        while process.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.ports[SERVERS[server]])):
                self.said[server] = process.stdout
                return
            time.sleep(0.1)
        pytest.fail(f"{line} ended with {process.returncode}")


@pytest.fixture(scope="session")
def essays():
    dice, labels = random.Random(0), ("human", "ai")
    return [
        {"text": made_up.text(dice, [20, 100, 300][n % 3], labels[n % 2]), "label": labels[n % 2]} for n in range(1320)
    ]


@pytest.fixture
def reader(own_home, folder, bundle, other, language_model, rewriter, facts_guard):
    """One with small models under the names of the built-in ones."""
    Path("checkpoint").symlink_to(folder)
    with ExitStack() as stack:
        reader = Reader(own_home, stack)
        reader.has(starter=bundle, roberta_openai=other, smollm2=language_model, starter_rewriter=rewriter)
        reader.has(meaning=facts_guard, readability=facts_guard)
        yield reader
        invoke("release stop local")
