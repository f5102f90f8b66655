"""Knowledge pages, their history, and what is derived from their text."""

import sqlalchemy as sa

from tacit.store.schema import Json, Text, UtcDateTime, metadata


def _page_id() -> sa.Column[str]:
    return sa.Column("page_id", Text, sa.ForeignKey("pages.id"), primary_key=True)


def _content() -> list[sa.schema.SchemaItem]:
    return [
        sa.Column("title", Text, nullable=False),
        sa.Column("summary", Text, nullable=False),
        sa.Column("tags", Json, nullable=False),
        sa.Column("properties", Json, nullable=False),
        sa.Column("attached_references", Json, nullable=False),
        # What the text is filed on. A page, or a version of it, is hidden from callers barred from any of these.
        sa.Column("entity_urns", Json, nullable=False),
        sa.Column("file", Text, nullable=False),
        sa.Column("origin", Text, nullable=False),
        sa.Column("created_by", Text, nullable=False),
        sa.Column("created_at", UtcDateTime, nullable=False),
        # Last, so that a listing need not read past it.
        sa.Column("body", Text, nullable=False),
    ]


pages = sa.Table(
    "pages",
    metadata,
    sa.Column("id", Text, primary_key=True),
    # Null once the page is deleted, which frees the slug.
    sa.Column("slug", Text, unique=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("created_email", Text, nullable=False),
    sa.Column("updated_by", Text, nullable=False),
    sa.Column("updated_at", UtcDateTime, nullable=False),
    sa.Column("deleted_at", UtcDateTime),
    *_content(),
    sa.Index(None, "deleted_at", "updated_at", "id"),
)

page_versions = sa.Table(
    "page_versions",
    metadata,
    _page_id(),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("slug", Text, nullable=False),
    sa.Column("change_summary", Text, nullable=False),
    *_content(),
)

# What a live page answers to. Links are matched to these on read, so they may be written in any order.
page_names = sa.Table(
    "page_names",
    metadata,
    _page_id(),
    sa.Column("name", Text, primary_key=True),
    # Where pages share a name the lowest rank has it: an id, a slug, a file, a title, a former slug.
    sa.Column("rank", sa.Integer, nullable=False),
    sa.Column("folder", Text, nullable=False),
    sa.Column("is_title", sa.Boolean, nullable=False),
    sa.Index(None, "name"),
)

page_tags = sa.Table("page_tags", metadata, _page_id(), sa.Column("tag", Text, primary_key=True), sa.Index(None, "tag"))

page_links = sa.Table(
    "page_links",
    metadata,
    _page_id(),
    # A page's name, or the canonical form of any other reference.
    sa.Column("target", Text, primary_key=True),
    # Where the link points, which tells apart pages imported from files of one name.
    sa.Column("folder", Text, primary_key=True),
    sa.Column("type", Text, nullable=False),
    sa.Column("written", Text, nullable=False),
    sa.Column("source", Text, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Index(None, "target"),
    sa.Index(None, "type", "target"),
)

# Dotted names in a page that name no table yet.
page_mentions = sa.Table(
    "page_mentions", metadata, _page_id(), sa.Column("name", Text, primary_key=True), sa.Index(None, "name")
)

# Tables and columns that a page names and that have been dropped. `column_name` is empty for a table.
page_flags = sa.Table(
    "page_flags",
    metadata,
    _page_id(),
    sa.Column("urn", Text, primary_key=True),
    sa.Column("column_name", Text, primary_key=True),
    sa.Column("table_name", Text, nullable=False),
    sa.Index(None, "urn"),
)

# The file that a page was last imported from, which tells a new version of it from another file of its name.
page_sources = sa.Table(
    "page_sources",
    metadata,
    _page_id(),
    sa.Column("path", Text, nullable=False),
    # The page's id in the wiki that exported it, or empty.
    sa.Column("export_id", Text, nullable=False),
    sa.Index(None, "path"),
    sa.Index(None, "export_id"),
)
