"""The pages of a browser sign-in."""

from html import escape

from fastapi.responses import HTMLResponse

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
}
_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
main { max-width: 26rem; margin: 10vh auto; padding: 0 1rem }
code { display: block; padding: .75rem; border: 1px solid; border-radius: .5rem; font-size: 1.6rem; text-align: center }
form { display: grid; gap: .5rem; margin-top: 1.5rem }
input, button { font: inherit; padding: .5rem }
[role=alert] { border-left: .25rem solid #d33; padding-left: .75rem }
"""


def _page(title: str, body: str, status: int) -> HTMLResponse:
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{title}</title>'
    html = f'<!doctype html><html lang="en">{head}<style>{_STYLE}</style><main><h1>{title}</h1>{body}</main></html>'
    return HTMLResponse(html, status, _HEADERS)


def message(title: str, text: str, status: int = 200) -> HTMLResponse:
    return _page(escape(title), f"<p>{escape(text)}</p>", status)


def sign_in(code: str, key_name: str, problem: str = "", status: int = 200) -> HTMLResponse:
    alert = f'<p role="alert">{escape(problem)}</p>' if problem else ""
    body = f"""{alert}
<p>This gives a key, named “{escape(key_name)}”, to the terminal that shows this code.
Go on only if you ran <b>bdk login</b> yourself.</p>
<code>{escape(code)}</code>
<form method="post">
<label for="invitation">An invitation from the operator</label>
<input id="invitation" name="invitation" type="password" autocomplete="off" required>
<button>Sign in</button>
</form>
<form method="post">
<label for="team">Or your team, if it has single sign-on</label>
<input id="team" name="team" autocapitalize="none" required>
<button>Continue</button>
</form>"""
    return _page("Sign in to bdk", body, status)
