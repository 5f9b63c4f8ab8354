"""The one place that chooses code by a client's protocol version."""

from netgame.frontend.dialect import Dialect
from netgame.server.replicator import Replicator
from netgame.server.v1.dialect import V1Dialect
from netgame.server.v1.replicator import V1Replicator
from netgame.server.v3.dialect import V3Dialect
from netgame.server.v3.replicator import V3Replicator

#: The first faces the client's connection, and the second its world. A proxy may stand between the two.
DIALECTS: dict[int, type[Dialect]] = {1: V1Dialect, 3: V3Dialect}
REPLICATORS: dict[int, type[Replicator]] = {1: V1Replicator, 3: V3Replicator}
