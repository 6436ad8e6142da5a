"""Which models the page offers. Looking downloads nothing, from the hub or from a team's store."""

import logging

from labcore.engine.bundle import Bundle, Kind
from labcore.engine.errors import Unavailable
from labcore.store.home import Home
from labcore.store.models import Models

log = logging.getLogger(__name__)


def installed(home: Home, kind: Kind) -> dict[str, Bundle]:
    found, on_disk = dict[str, Bundle](), Models(home.models.path)
    for name in home.models.names.all():
        try:
            if (on_disk.path / (digest := str(home.models.names.digest(name)))).exists():
                bundle = on_disk.find(digest)
                found |= {name: bundle} if bundle and bundle.manifest.kind == kind else {}
        except Unavailable as error:
            log.warning("The page leaves out %s: %s", name, error)
    return found
