from urllib.parse import urlsplit


def web_origin(base_url: str) -> str:
    """Where pages and git are. The API is at api.HOST on github.com and ghe.com, and at HOST/api/v3 elsewhere."""
    url = urlsplit(base_url)
    return f"{url.scheme}://{url.netloc if url.path.strip('/') else url.netloc.removeprefix('api.')}"
