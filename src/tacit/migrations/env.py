"""Alembic runs this file. The runner passes a connection that is already in its transaction."""

from alembic import context

from tacit.store.tables import all_tables

context.configure(connection=context.config.attributes["connection"], target_metadata=all_tables())
context.run_migrations()
