from tests.support.server import PORTAL_API

PAGES = f"{PORTAL_API}/knowledge-pages"
STOCK = "urn:li:dataset:(urn:li:dataPlatform:trino,depot.main.stock,PROD)"
WAGES = "urn:li:dataset:(urn:li:dataPlatform:trino,depot.main.wages,PROD)"
CLERK = {"clerk": {"tables": {"deny": ["depot.main.wages"]}}}


def depot(folder):
    """A data folder with the tables `stock` and `wages`."""
    data = folder / "depot"
    data.mkdir()
    (data / "stock.csv").write_text("bin,grams,aisle\n1,500,a\n2,250,b\n")
    (data / "wages.csv").write_text("person,cents\n1,100\n")
    return data


def create(server, slug, body="", user="admin", **fields):
    page = {"slug": slug, "title": slug.replace("-", " ").title(), "body": body, "force_new": True} | fields
    reply = server.client(user).http.post(PAGES, json=page)
    assert reply.status_code == 201, reply.text
    return reply.json()


def put(server, key, user="admin", **fields):
    return server.client(user).http.put(f"{PAGES}/{key}", json=fields)


def get(server, path="", user="admin", **parameters):
    reply = server.client(user).http.get(f"{PAGES}/{path}".rstrip("/"), params=parameters)
    assert reply.status_code == 200, reply.text
    return reply.json()


def slugs(pages):
    return sorted(page["slug"] for page in pages)
