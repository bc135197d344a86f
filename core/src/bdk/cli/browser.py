"""Shows a page in the user's browser."""

import threading


def open_in_browser(url: str, *, hold_exit: bool = False) -> None:
    """Returns at once, since some browsers return only when they are closed.

    A command that may end straight away needs `hold_exit`, or it could be gone before the browser starts.
    """
    import webbrowser

    threading.Thread(target=webbrowser.open, args=[url], daemon=not hold_exit).start()
