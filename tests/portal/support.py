"""A person at the portal, without a browser."""

import html
import re

import httpx2

from tacit.references import DatasetUrn

CHROMIUM_FLAGS = [f"--disable-{each}" for each in ("gpu", "quic", "background-networking", "component-update", "sync")]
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
