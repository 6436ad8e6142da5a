import socket
import threading
from contextlib import ExitStack

import pytest
import uvicorn

from lab.models import making
from lab.models.settings_file import Overrides
from lab.models.tuning import HumanScore, Tuning
from lab.ui.app import UiOptions, create_app


@pytest.fixture(scope="session")
def calibrated(home, bundle, tmp_path_factory):
    """Of its 40 human texts of 20 words, 10 scored higher than any text can, and the rest lower."""
    humans = [HumanScore(words=20, log_odds=99 if n < 10 else -99, cluster=n) for n in range(40)]
    (file := tmp_path_factory.mktemp("page") / "settings.toml").write_text(
        "[scope]\nmin_words = 5\nenglish_only = true"
    )
    made = making.with_settings(home, bundle, Overrides.read(file), Tuning(humans=humans))
    home.models.names.point("page-detector", made.digest, replace=False)
    return made


@pytest.fixture
def ui(home, calibrated):
    """Serves the page from a thread, and gives its address."""
    with ExitStack() as stack:

        def start(home=home, **options):
            usual = {"detectors": ["page-detector", "tiny"], "others": False}
            app = create_app(home, UiOptions(**usual | options), "secret")
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
            thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return f"http://127.0.0.1:{listener.getsockname()[1]}/secret/"

        yield start
