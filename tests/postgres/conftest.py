import pytest

LIBRARY = """
CREATE EXTENSION pg_stat_statements;
CREATE TYPE date_kind AS ENUM ('due', 'overdue', 'returned');
CREATE TABLE members (member_id integer PRIMARY KEY, town text, "user" text, tags text[]);
COMMENT ON TABLE members IS 'People who hold a card.';
CREATE TABLE loans (
    loan_id integer PRIMARY KEY, borrower integer REFERENCES members, state date_kind, branch text,
    fine integer, deposit bigint, lent_on date
);
COMMENT ON COLUMN loans.branch IS 'Where it was lent.';
INSERT INTO members SELECT n, 'town' || n % 3, 'u' || n % 2, ARRAY['a'] FROM generate_series(1, 20) n;
INSERT INTO loans SELECT n, n % 20 + 1, 'due', CASE WHEN n > 2500 THEN 'harbour' ELSE 'hill' END, n % 7, n,
    DATE '2024-01-01' + n / 10 FROM generate_series(1, 3000) n;
CREATE SCHEMA "Back Office";
CREATE TABLE "Back Office"."Shelves" ("ShelfId" integer, "Order" text, "Keeper" text);
INSERT INTO "Back Office"."Shelves" VALUES (1, 'first', 'wombat'), (2, 'second', 'wombat');
CREATE TABLE twins (a integer); INSERT INTO twins VALUES (1);
CREATE TABLE "Twins" (a integer); INSERT INTO "Twins" VALUES (2);
CREATE TABLE wages (payband text, year integer) PARTITION BY LIST (year);
CREATE TABLE pay_2024 PARTITION OF wages FOR VALUES IN (2024);
INSERT INTO wages VALUES ('zircon', 2024);
CREATE FUNCTION top_band() RETURNS text LANGUAGE sql AS 'SELECT max(payband) FROM wages';
CREATE FUNCTION waive() RETURNS integer LANGUAGE sql AS 'UPDATE loans SET fine = 0 RETURNING 1';
ANALYZE;
"""
PERSONAS = {"barred": {"tables": {"deny": ["*.*.wages"]}}, "masked": {"columns": {"mask": ["keeper", "payband"]}}}


@pytest.fixture(scope="module")
def server(serve_for_module, warehouse):
    config = {"db": warehouse.create("Library", LIBRARY), "catalog": {"values": {"max_rows": 1000}}}
    server = serve_for_module(config, personas=PERSONAS)
    server.settle()
    return server
