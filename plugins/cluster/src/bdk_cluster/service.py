"""Has every replica, not only the one with the lease, go on with orphaned turns."""

from bdk.serving import Mount, Service
from bdk.store import SharedStore
from bdk_runtime import recovery


def service(mount: Mount) -> Service | None:
    return recovery.service(mount) if isinstance(mount.host.store, SharedStore) else None
