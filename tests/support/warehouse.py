"""Databases for Tacit to query, on a Postgres of their own, so that they can have any name."""

import duckdb
import psycopg

from tests.support import services

_TYPES = {"DOUBLE": "numeric"}


class Warehouse(services.Postgres):
    def prepare(self):
        super().prepare()
        with (self.folder / "data/postgresql.conf").open("a") as settings:
            settings.write("shared_preload_libraries = 'pg_stat_statements'\n")

    def address(self, database, user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def run(self, database, sql):
        """Goes around Tacit. Gives the rows of the first statement, if it has any."""
        with psycopg.connect(self.address(database), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def create(self, database, sql="SELECT"):
        self.run("postgres", f'DROP DATABASE IF EXISTS "{database}" WITH (FORCE)')
        self.run("postgres", f'CREATE DATABASE "{database}"')
        self.run(database, sql)
        return self.address(database)

    def load(self, folder, integers="bigint"):
        """A folder's CSV files as a database of its name, with a schema for each subfolder."""
        address, types = self.create(folder.name), _TYPES | {"BIGINT": integers}
        with psycopg.connect(address) as connection:
            for file in sorted(folder.glob("*/*.csv")):
                found = duckdb.execute("DESCRIBE FROM read_csv(?)", [str(file)]).fetchall()
                columns = ", ".join(f'"{name}" {types.get(kind, kind)}' for name, kind, *_ in found)
                table = f"{file.parent.name}.{file.stem}"
                connection.execute(f"CREATE SCHEMA IF NOT EXISTS {file.parent.name}; CREATE TABLE {table} ({columns})")
                with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER)") as copy:
                    copy.write(file.read_bytes())
            connection.execute("ANALYZE")
        return address
