"""What every request to the review page passes through, and every response."""

import hashlib
import hmac
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse, RedirectResponse

from cohortml.review.page.access import Reviewer, holder_of
from cohortml.review.page.address import Address
from cohortml.review.store import ReviewStore
from cohortml.runtime.errors import CohortmlError
from cohortml.runtime.progress import say

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
JOIN = "/join/"
MOST_FORM_BYTES = 200_000
NO_LINK = (
    "Open your private link to review charts. If it has expired or was replaced, ask the "
    "coordinator for a new one."
)
Next = Callable[[Request], Awaitable[Response]]


class Guard:
    def __init__(self, store: ReviewStore, address: Address) -> None:
        self._store, self._address = store, address
        # Browsers share a host's cookies among its ports, and so among projects.
        self.cookie = f"review_{hashlib.sha256(bytes(store.path)).hexdigest()[:8]}"

    async def __call__(self, request: Request, call_next: Next) -> Response:
        try:
            response = await self._admit(request, call_next)
        except Exception as error:
            # An unexpected error's own message could quote a note.
            cause = error if isinstance(error, CohortmlError) else type(error).__name__
            say(f"A request to the review page failed: {cause}")
            response = PlainTextResponse(
                "The server failed. Try again, or tell the coordinator.", 500
            )
        response.headers.update(HEADERS)
        return response

    async def _admit(self, request: Request, call_next: Next) -> Response:
        if not self._address.is_own(request.headers.get("host", "")):
            return PlainTextResponse("This server does not answer to that name.", 400)
        if self._is_cross_site(request):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        path = request.scope["path"]
        joins = request.method == "GET" and path.startswith(JOIN)
        token = path.removeprefix(JOIN) if joins else request.cookies.get(self.cookie, "")
        reviewer = await run_in_threadpool(self._holder, token) if token else None
        if reviewer is None:
            return PlainTextResponse(NO_LINK, 401)
        if joins:
            response = RedirectResponse("/progress" if reviewer.coordinates else "/", 303)
            # Lax, since the link is followed from a mail program. It ends with the browser.
            secure = self._address.origin.startswith("https:")
            response.set_cookie(self.cookie, token, secure=secure, httponly=True, samesite="lax")
            return response
        request.state.reviewer = reviewer
        request.state.form_token = hmac.new(token.encode(), b"form", "sha256").hexdigest()
        return await call_next(request)

    def _holder(self, token: str) -> Reviewer | None:
        with self._store.transaction() as reviews:
            return holder_of(reviews, token)

    def _is_cross_site(self, request: Request) -> bool:
        """Another site may link to a page, and do nothing else."""
        headers = request.headers
        if request.method == "GET" and headers.get("sec-fetch-dest") == "document":
            return False
        own = (None, self._address.origin, f"{request.scope['scheme']}://{headers['host']}")
        site = headers.get("sec-fetch-site", "none")
        return headers.get("origin") not in own or site not in ("same-origin", "none")


async def checked_form(request: Request) -> dict[str, str]:
    """A posted form, if it came from one of this reviewer's own pages."""
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MOST_FORM_BYTES:
            raise HTTPException(413, "That is too long to save. Shorten the comment.")
    form = dict(parse_qsl(body.decode(errors="replace")))
    if not hmac.compare_digest(form.get("token", "").encode(), request.state.form_token.encode()):
        raise HTTPException(403, "This page is out of date. Load it again.")
    return form
