"""The server's side. A server without diagnostics imports only this module, and one with them little more."""

from bdk.errors import UsageError
from bdk.serving import Server, Service


def service(server: Server) -> Service | None:
    options = server.settings.options
    if "diagnostics" not in options:  # Embedded in another program, which `bdk hosts kill` must not end.
        return None
    if options["diagnostics"] and options["no-diagnostics"]:
        raise UsageError("--diagnostics and --no-diagnostics cannot be used together.")
    if options["no-diagnostics"] or not (server.settings.dev or options["diagnostics"]):
        return None
    from bdk_diagnostics.inside.endpoint import Endpoint

    return Endpoint(server)
