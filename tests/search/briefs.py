"""Ways to read a search result."""


def hits(result, source):
    return [hit for group in result["groups"] if group["source"] == source for hit in group["hits"]]


def texts(result, source):
    """Each hit's text by its first line, which is a page's title or a table's name."""
    return {hit["text"].partition("\n")[0]: hit["text"] for hit in hits(result, source)}


def urn(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:trino,{name},PROD)"
