from importlib.util import find_spec

import pytest

from tests.conftest import missing
from xray.grammar import NotInstalled, open_checker
from xray.languagetool import install, local_server


@pytest.fixture(scope="session")
def languagetool(home):
    """The folder of the real server, installed in the session's home."""
    try:
        if find_spec("language_tool_python") is None:
            raise NotInstalled("the languagetool extra is not installed")
        return install(home)
    except NotInstalled as error:
        return missing(str(error))


@pytest.fixture(scope="session")
def languagetool_url(home, languagetool):
    with local_server(home) as url:
        yield url


@pytest.fixture(scope="session")
def checker(home, languagetool_url):
    with open_checker(home, languagetool_url) as opened:
        yield opened
