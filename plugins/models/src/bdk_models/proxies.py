"""The proxy for a URL, looked up once: aiohttp's `trust_env` takes a thread for every request, and reads .netrc."""

from urllib.parse import urlsplit

from bdk.errors import InvalidError
from bdk.network import is_loopback_name
from bdk_models.providers import is_web_address


def proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    if is_loopback_name(parts.hostname or ""):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    scheme = parts.scheme if parts.scheme in proxies else "all"
    if scheme not in proxies or proxy_bypass(parts.netloc):
        return None
    proxy = proxies[scheme].strip()
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not is_web_address(proxy):
        raise InvalidError(f"{scheme.upper()}_PROXY must be an http or https URL; SOCKS proxies are not supported.")
    return proxy
