"""Alembic migrations, shared by both stores."""
