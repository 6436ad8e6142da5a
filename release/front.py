"""The front door: a symlink to the live socket and, where the target has a port, nginx in front of that.

nginx follows the symlink afresh for each request, so a switch needs no reload and closes no connection.
"""

import time
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from labcore.engine.errors import Unavailable
from labcore.store.project import Target
from release.daemon import Daemon
from release.host import Host
from release.layout import Layout
from release.state import Deployment

GRACE_SECONDS = 1.0  # for a connection that was made just before a switch to be taken up
_WITH_SBIN = 'PATH="$PATH:/usr/local/sbin:/usr/sbin"'
# Without -e it first opens the system's error log. Before 1.19.5 there is no -e.
_START = f'{_WITH_SBIN}; e="-e stderr"; nginx $e -v 2>/dev/null || e=; exec nginx $e -p "$PWD" -c nginx.conf'

_NGINX = """\
daemon off;
{user}pid nginx.pid;
error_log stderr warn;
events {{ worker_connections 4096; }}
http {{
    access_log off;
    server_tokens off;
    # Nothing is buffered, so no text is written to the disk. The service has its own limit on size.
    client_max_body_size 0;
    proxy_request_buffering off;
    proxy_buffering off;
    proxy_http_version 1.1;
    proxy_read_timeout 1h;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen {listen};
        location / {{ proxy_pass "http://unix:{socket}:"; }}
    }}
}}
"""


@dataclass
class Front:
    host: Host
    layout: Layout
    _switched: float = field(default_factory=time.monotonic)  # a command that died may have, a moment ago

    def open(self, deployment: Deployment) -> None:
        """Send users to a deployment. Whatever is already so is left alone."""
        if not self.leads_to(deployment):
            # Relative, and so short enough to need no room on a full disk.
            self.host.run('ln -sfn "$2" "$1.new"; mv -T "$1.new" "$1"', self.layout.front, self._link(deployment))
            self._switched = time.monotonic()
        if deployment.settings.port:
            self._run_nginx(deployment.settings)
        else:
            self._nginx.stop(deployment.settings.drain_seconds, "QUIT")

    def close(self, seconds: float) -> None:
        self._nginx.stop(seconds, "QUIT")
        self.host.run('rm -f "$1"', self.layout.front)

    def leads_to(self, deployment: Deployment) -> bool:
        return self.host.text('readlink "$1" || true', self.layout.front) == str(self._link(deployment))

    def await_grace(self) -> None:
        time.sleep(max(0, self._switched + GRACE_SECONDS - time.monotonic()))

    def address(self, settings: Target) -> PurePosixPath | tuple[str, int]:
        """As the target itself reaches it."""
        if not settings.port:
            return self.layout.front
        loopback = "::1" if settings.listen.version == 6 else "127.0.0.1"
        return _bracketed(loopback if settings.listen.is_unspecified else str(settings.listen)), settings.port

    def trouble(self) -> str:
        return self._nginx.log()

    def check_installed(self, settings: Target) -> None:
        if settings.port and not self.host.holds(f"{_WITH_SBIN} command -v nginx >/dev/null"):
            raise Unavailable("a target with a port needs nginx. Install it there, or leave the port out.")

    def _run_nginx(self, settings: Target) -> None:
        # As root it would hand its workers to a user who cannot reach the socket.
        user = "user root;\n" if self.host.text("id -u") == "0" else ""
        listen = f"{_bracketed(str(settings.listen))}:{settings.port}"
        wanted = _NGINX.format(user=user, listen=listen, socket=self.layout.front).encode()
        file = self.layout.nginx / "nginx.conf"
        current = self.host.read(file) or b""
        if changed := current != wanted:
            self.host.run('mkdir -p "$1"', self.layout.nginx)
            self.host.write(file, wanted)
        # A reload cannot move a port between all addresses and one, and would leave it as it was.
        if f":{settings.port};".encode() in current and f" {listen};".encode() not in current:
            self._nginx.stop(settings.drain_seconds, "QUIT")
        if not self._nginx.is_running():
            self._nginx.start("sh", "-c", _START)
        elif changed:
            self._nginx.signal("HUP")

    def _link(self, deployment: Deployment) -> PurePosixPath:
        return self.layout.socket(deployment).relative_to(self.layout.root)

    @property
    def _nginx(self) -> Daemon:
        return Daemon(self.host, self.layout.nginx)


def _bracketed(address: str) -> str:
    return f"[{address}]" if ":" in address else address
