"""A person at the portal, without a browser."""

import html
import re

import httpx2

from tacit.references import DatasetUrn

# The address bar's popups cost a second of CPU in each new window. Naming any feature replaces Playwright's list,
# so those that reach other hosts or hold back input are named again.
_FEATURES = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PaintHolding,HttpsUpgrades,"
    "OptimizationHints,MediaRouter,LensOverlay,NetworkTimeServiceQuerying,AimEnabled,PreconnectToSearch"
)
_DISABLED = ("gpu", "quic", "background-networking", "component-update", "sync", f"features={_FEATURES}")
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
CHROMIUM_FLAGS = [*(f"--disable-{each}" for each in _DISABLED), _LOOPBACK_ONLY]
ORDERS = str(DatasetUrn("trino", "shop.sales.orders"))


class Visitor:
    """Signs in by the printed link, keeps cookies, follows redirects and sends forms with their token."""

    def __init__(self, server, user="admin", key=None):
        self.http = httpx2.Client(base_url=server.url, follow_redirects=True, verify=False, timeout=120)
        self.csrf = ""
        if user:
            self.get("/sign-in", token=key or server.key(user))

    def get(self, path, /, **query):
        reply = self.http.get(f"/portal{path}", params=query or None)
        self.csrf = field(reply, "csrf") or self.csrf
        return reply

    def post(self, path, /, **form):
        return self.http.post(f"/portal{path}", data={"csrf": self.csrf, **form})


def field(reply, name):
    """The value of a form's first input or text area of that name."""
    found = re.search(rf'name="{name}"(?: value="([^"]*)"| rows=[^>]*>\n([^<]*))', reply.text)
    return found and html.unescape(found[1] or found[2] or "")


def words(reply):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", reply.text)).split())


def teach(server, content, user="analyst", type="business_knowledge", **more):
    return server.ok("memory_capture", user=user, type=type, content=content, **more)["id"]


def write_page(server, slug, body, **more):
    page = {"slug": slug, "title": slug.capitalize(), "body": body, "force_new": True, **more}
    server.client().http.post("/api/v1/portal/knowledge-pages", json=page).raise_for_status()


def edit(visitor, part, column="", urn=ORDERS, replaces="", **typed):
    place = {"urn": urn, "column": column, "part": part, "replaces": replaces}
    form = {**place, **typed, "basis": field(visitor.get("/catalog/edit", **place), "basis")}
    preview = visitor.post("/catalog/edit", **form)
    return (
        visitor.post("/catalog/edit", previewed=field(preview, "previewed"), **form) if preview.is_success else preview
    )
