"""Table declarations, one module per area."""

import importlib
import pkgutil

import sqlalchemy as sa

from tacit.store.schema import metadata


def all_tables() -> sa.MetaData:
    """The metadata, once every module here has declared its part."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return metadata
