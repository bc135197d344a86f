"""Command lines that confine a program: bubblewrap on Linux, sandbox-exec on macOS."""

import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from attrs import Factory, frozen

from bdk.errors import UnsupportedError
from bdk.host import Host
from bdk.settings import config_dir
from bdk.text import shorten
from bdk_runtime.loading.dotenv import ENV_FILES

GET_ONE = (
    "On Linux, install bubblewrap (apt install bubblewrap, or dnf install bubblewrap) and allow it unprivileged user "
    "namespaces, which containers and Ubuntu 24.04 restrict by default. macOS has sandbox-exec built in."
)

_ON_MACOS = sys.platform == "darwin"

# Named one by one, since projects and settings also live in /usr/src, /usr/local/etc and /etc.
_SYSTEM = [
    *(
        f"{prefix}/{name}"
        for prefix in ("", "/usr", "/usr/local")
        for name in ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include")
    ),
    *(
        f"/etc/{name}"
        for name in (
            *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "mime.types", "fonts"),
            *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs", "ca-certificates"),
        )
    ),
]
_NETWORK = ["/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/services", "/etc/protocols"]
_MACOS_SYSTEM = [
    *_SYSTEM,
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Library/Developer"),
    *("/Library/Apple", "/private/var/db/dyld", "/private/var/db/timezone", "/private/var/select", "/private/etc/ssl"),
    *(f"{prefix}/{name}" for prefix in ("/opt/homebrew", "/usr/local") for name in ("bin", "lib", "opt", "Cellar")),
]


@frozen(kw_only=True)
class Confinement:
    """Beside these, a program sees only the system's programs and libraries. Paths are absolute and resolved."""

    cwd: Path
    """As the program sees it."""
    writable: Mapping[Path, Path] = Factory(dict)
    """From the real path to where the program sees it. On macOS the two must be the same."""
    read_only: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    """Left out even if they lie within something that is shown. What is shown within them stays."""
    network: bool = False


def confine(command: Sequence[str], confinement: Confinement) -> list[str]:
    """Start the result with `start_new_session=True`, which keeps it from the terminal, and end it with `killpg`.

    The program gets the environment that the result is started with, so give that no secrets.
    """
    return _sandboxed(command, seatbelt_options(confinement) if _ON_MACOS else bubblewrap_options(confinement))


def conceal(command: Sequence[str], hidden: Iterable[Path], needed: Iterable[Path]) -> list[str]:
    """The reverse of `confine`: the program has the whole machine, but for `hidden`. What is `needed` in them stays."""
    hidden = [path.resolve() for path in hidden if path.exists()]
    shown = [path for path in map(Path.resolve, needed) if any(each in path.parents for each in hidden)]
    if _ON_MACOS:
        grants = [(path, "deny file-read-data file-write*") for path in hidden]
        grants += [(path, "allow file-read-data file-write*") for path in shown]
        return _sandboxed(command, _profile(["(allow default)"], grants))
    mounts = [(path, _cover(path)) for path in hidden] + [(path, ["--bind", str(path)]) for path in shown]
    # From a user namespace of its own, it cannot read other processes' environments or files through /proc.
    return _sandboxed(command, ["--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/", *_mounting(mounts)])


def secret_paths(host: Host) -> list[Path]:
    """Where bdk keeps an agent's secrets and its sessions."""
    return [*(host.project.root / name for name in ENV_FILES), host.state_dir, config_dir()]


def not_started(output: str) -> UnsupportedError:
    return UnsupportedError(f"The sandbox did not start: {shorten(output, 300)}. {GET_ONE}")


def bubblewrap_options(confinement: Confinement) -> list[str]:
    options = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "sandbox"]
    options += ["--share-net"] * confinement.network
    options += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    system = [path for path in map(Path, _SYSTEM + _NETWORK * confinement.network) if path.exists()]
    shown = {path: path.resolve() for path in (*system, *confinement.read_only)}
    mounts = [(place, ["--ro-bind", str(real)]) for place, real in shown.items()]
    for hidden in confinement.hidden:
        # One folder can show in two places, as /lib and /usr/lib do.
        places = [place / hidden.relative_to(real) for place, real in shown.items() if real in hidden.parents]
        mounts += [(place, _cover(hidden)) for place in places if hidden.exists()]
    mounts += [(place, ["--bind", str(real)]) for real, place in confinement.writable.items()]
    return [*options, *_mounting(mounts), "--remount-ro", "/", "--chdir", str(confinement.cwd)]


def seatbelt_options(confinement: Confinement) -> list[str]:
    rules = [
        "(deny default)",
        "(allow process-fork process-exec file-read-metadata)",
        "(allow signal process-info* (target same-sandbox))",
        # Not kern.procargs2, which gives other processes' environments.
        '(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os") (sysctl-name "kern.hostname")'
        ' (sysctl-name "kern.version") (sysctl-name "kern.argmax") (sysctl-name "kern.usrstack64"))',
        '(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))',
        '(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))',
    ]
    if confinement.network:
        rules += [
            '(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))',
            "(allow network-bind network-inbound (local ip))",
            "(allow system-socket)",
            '(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.dnssd.service"))',
        ]
    grants = [
        *((path, "deny file-read-data") for path in confinement.hidden),
        *((path, "allow file-read* file-read-data") for path in (*map(Path, _MACOS_SYSTEM), *confinement.read_only)),
        *((path, "allow file-read* file-read-data file-write*") for path in confinement.writable),
    ]
    return _profile(rules, grants)


def _sandboxed(command: Sequence[str], options: list[str]) -> list[str]:
    program = "sandbox-exec" if _ON_MACOS else "bwrap"
    if (found := shutil.which(program)) is None:
        raise UnsupportedError(f"There is no sandbox to run commands in: {program} is missing. {GET_ONE}")
    return [found, *options, "--", *command]


def _cover(path: Path) -> list[str]:
    return ["--tmpfs"] if path.is_dir() else ["--ro-bind", "/dev/null"]


def _mounting(mounts: list[tuple[Path, list[str]]]) -> list[str]:
    """Outer places first, since a later mount covers an earlier one."""
    ordered = sorted(mounts, key=lambda mount: len(mount[0].parts))
    return [word for place, how in ordered for word in (*how, str(place))]


def _profile(rules: list[str], grants: list[tuple[Path, str]]) -> list[str]:
    """Paths go in as parameters, so that none needs quoting. Later rules win."""
    options, profile = [], ["(version 1)", *rules]
    for number, (path, rule) in enumerate(sorted(grants, key=lambda grant: len(grant[0].parts))):
        options += ["-D", f"P{number}={path}"]
        profile.append(f'({rule} (subpath (param "P{number}")))')
    return [*options, "-p", "\n".join(profile)]
