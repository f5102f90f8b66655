import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacit.errors import InvalidArguments
from tacit.references import TableName, quote_identifier
from tacit.sql.dialect import TRINO
from tacit.sql.quoting import literal
from tacit.sql.statement import MAX_SQL_CHARS, Effect, parse

WORDS = ["SHOW", "STATS", "FOR", "TABLES", "FROM", "EXPLAIN", "SELECT", "WITH", "DESC", "CREATE", "--", *"();.t'"]
ROUTINE = "WITH FUNCTION f(x int) RETURNS int BEGIN IF x > 1 THEN RETURN 2; END IF; RETURN x; END SELECT f(1)"
PYTHON = "WITH FUNCTION f() RETURNS int LANGUAGE PYTHON WITH (handler = 'g') AS $$\n# it's; /* a \"\n$$ "


def tables(sql):
    return [str(ref) for ref in parse(sql).tables]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT replace(note, 'drop', '') AS \"update\" FROM t",
        "/* DELETE */ -- INSERT\n(SELECT 1)",
        "SHOW CREATE VIEW a.b.c",
        "SHOW STATS FOR (SELECT * FROM t)",
        "DESCRIBE t",
        "TABLE t",
        "VALUES 1",
        "WITH session AS (SELECT 1) TABLE session",
        "WITH session (a) AS (SELECT 1) TABLE session",
        "EXPLAIN (TYPE IO, FORMAT JSON) SELECT 1",
        "EXPLAIN ANALYZE VERBOSE SELECT 1",
    ],
)
def test_reads_are_known_as_reads(sql):
    assert parse(sql).effect is Effect.READ


@pytest.mark.parametrize(
    ("sql", "verb"),
    [
        ("explain analyze delete from t", "DELETE"),
        ("EXPLAIN (TYPE LOGICAL) EXPLAIN ANALYZE INSERT INTO t VALUES 1", "INSERT"),
        ("-- note\rDROP TABLE t", "DROP"),
        ("/* /* */ DROP TABLE t -- */", "DROP"),
        ("WITH a AS (SELECT 1) INSERT INTO t SELECT * FROM a", "INSERT"),
        ("SELECT * INTO copy FROM t", "INTO"),
        ("CALL system.flush()", "CALL"),
        ("COMMENT ON TABLE t IS 'x'", "COMMENT"),
        ("REFRESH MATERIALIZED VIEW v", "REFRESH"),
    ],
)
def test_writes_are_known_however_they_open(sql, verb):
    assert (parse(sql).effect, parse(sql).verb) == (Effect.WRITE, verb)


@pytest.mark.parametrize(
    "sql",
    [
        "USE a.b",
        "SET SESSION x = 1",
        "EXECUTE IMMEDIATE 'DROP TABLE t'",
        "COMMIT",
        "WITH SESSION a.b = 1 SELECT 1",
        "EXPLAIN ANALYZE with/**/session x = 1 SELECT 1",
    ],
)
def test_session_statements_are_set_apart(sql):
    assert parse(sql).effect is Effect.SESSION


@pytest.mark.parametrize(
    ("sql", "text"),
    [("SELECT ';' AS s;", "SELECT ';' AS s"), ("SELECT 1 ; -- done\n;", "SELECT 1"), (ROUTINE + ";", ROUTINE)],
)
def test_the_terminator_is_dropped(sql, text):
    assert parse(sql).text == text


@pytest.mark.parametrize("sql", ["SELECT 1; SELECT 2", "SELECT 'a\\'; DROP TABLE t --'", ROUTINE + "; DROP TABLE t"])
def test_a_second_statement_is_refused_in_those_words(sql):
    with pytest.raises(InvalidArguments, match="two statements"):
        parse(sql)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ('SELECT * FROM a, "B"."c d" JOIN x.y.z ON true', ["a", "b.c d", "x.y.z"]),
        ("SELECT (SELECT 1 FROM a) FROM b WHERE x IN (TABLE c)", ["a", "b", "c"]),
        ("WITH a AS (SELECT * FROM b) SELECT * FROM a", ["b"]),
        ("WITH a AS (SELECT * FROM a) SELECT * FROM a", ["a"]),
        ("WITH a AS (SELECT * FROM b), b AS (SELECT 1) SELECT * FROM a, b", ["b"]),
        ("SELECT * FROM (WITH a AS (SELECT 1) SELECT * FROM a), a", ["a"]),
        ("WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT * FROM r", []),
        ("WITH RECURSIVE r AS (SELECT * FROM r UNION ALL SELECT * FROM r) SELECT * FROM r", ["r"]),
        ("SELECT extract(year FROM d) FROM t CROSS JOIN UNNEST(xs) AS u(x)", ["t"]),
        ("SELECT trim(BOTH FROM a), a IS NOT DISTINCT FROM b FROM t ORDER BY a, b", ["t"]),
        ("SELECT 1 FROM (a JOIN b ON ARRAY[x, y] = z), (VALUES x, y), c WINDOW v AS (), w AS ()", ["a", "b", "c"]),
        ("DELETE FROM a WHERE x IN (WITH p AS (TABLE b), q AS (TABLE p) SELECT x FROM q)", ["a", "b"]),
        ("CREATE TABLE IF NOT EXISTS a AS SELECT * FROM b", ["a", "b"]),
        ("SHOW COLUMNS IN a.b LIKE 'x%'", ["a.b"]),
        ("SHOW CREATE MATERIALIZED VIEW a.b.c", ["a.b.c"]),
    ],
)
def test_every_stored_table_is_found_and_no_cte(sql, expected):
    assert (tables(sql), parse(sql).fully_traced) == (expected, True)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM TABLE(exclude_columns(input => TABLE(t), columns => DESCRIPTOR(a)))",
        "SELECT * FROM read_csv('t.csv')",
        "SELECT * FROM a.b.c.d",
        "SELECT {# FROM t #} 1",
        "SELECT * FROM a limit, b",
        "SELECT 1.e5from a limit, b.c",
        PYTHON + "SELECT f() FROM t",
        "SHOW GRANTS ON t",
        "SELECT FROM WHERE (",
    ],
)
def test_sources_that_cannot_be_followed_are_not_claimed_as_traced(sql):
    assert not parse(sql).fully_traced


def test_a_statement_that_does_not_parse_still_yields_tables_for_context():
    statement = parse("SELECT ??? FROM a.b JOIN c ON ???")
    assert statement.effect is Effect.UNKNOWN
    assert statement.table_names("x", "y") == [TableName("x", "a", "b"), TableName("x", "y", "c")]


def test_nothing_hides_behind_a_functions_body():
    statement = parse(PYTHON + "SELECT * FROM system.runtime.queries, TABLE(pg.system.query(query => 'x')) -- '")
    assert {"system", "runtime"} <= statement.identifiers
    assert statement.pass_through == ("pg.system.query",)
    with pytest.raises(InvalidArguments, match="two statements"):
        parse(PYTHON + "SELECT 1; DROP TABLE t -- '")
    with pytest.raises(InvalidArguments, match="body of a function"):
        parse("SELECT * FROM t MATCH_RECOGNIZE (PATTERN (a $$) DEFINE a AS true), system.runtime.queries -- $$")


def test_pass_through_functions_are_seen_even_where_parsing_fails():
    assert parse("SELECT ??? FROM TABLE(pg.system.query(query => 'DELETE'))").pass_through == ("pg.system.query",)
    assert parse("SELECT * FROM TABLE(sequence(start => 1, stop => 2))").pass_through == ()


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("/* é */ SELECT t.a FROM t, q.u, x.y.z", "/* é */ SELECT t.a FROM c.s.t, c.q.u, x.y.z"),
        ("SHOW TABLES LIKE 'a'", "SHOW TABLES FROM c.s LIKE 'a'"),
        ("SHOW TABLES FROM q", "SHOW TABLES FROM c.q"),
        ("SHOW SCHEMAS", "SHOW SCHEMAS FROM c"),
    ],
)
def test_short_names_can_be_written_out_in_place(sql, expected):
    assert TRINO.qualify(parse(sql), "c", "s") == expected


@pytest.mark.parametrize(
    "sql", ["", " ; -- nothing", "SELECT " + "1" * MAX_SQL_CHARS, "SELECT " + "(" * 101 + "1", "1," * 50_000]
)
def test_empty_long_and_deep_statements_are_refused(sql):
    with pytest.raises(InvalidArguments):
        parse(sql)


@pytest.mark.parametrize("sql", ["SELECT * FROM t" + " JOIN t" * 60, "SELECT " + "ARRAY[" * 90 + "1" + "]" * 90])
def test_shapes_that_make_a_parser_backtrack_still_return(sql):
    assert parse(sql).effect in (Effect.READ, Effect.UNKNOWN)


@pytest.mark.parametrize(
    "sql", ["SELECT " + "date(" * 40 + "1," * 2000 + "1" + ")" * 40, "SELECT " + "a + " * 7000 + "1"], ids=len
)
def test_a_statement_past_the_parsers_budget_is_left_to_the_engine(sql):
    statement = parse(f"{sql} FROM t")

    assert (statement.effect, statement.fully_traced, statement.tables[0].parts) == (Effect.UNKNOWN, False, ("t",))


def test_a_long_list_of_literals_is_still_followed():
    statement = parse(f"SELECT 1 FROM t WHERE id IN ({', '.join(map(str, range(20_000)))})")

    assert statement.fully_traced
    assert [int(each.name) for each in statement.tree.args["where"].this.expressions] == list(range(20_000))


@given(name=st.text("ab '\";.-/*\n\\é", min_size=1), text=st.text())
def test_quoted_names_and_text_stay_what_they_are(name, text):
    statement = parse(f"SELECT {literal(text)} FROM {quote_identifier(name)}")
    (ref,) = statement.tables
    assert (statement.effect, ref.parts) == (Effect.READ, (name,))
    assert statement.text[ref.start : ref.end] == quote_identifier(name)


@given(st.lists(st.sampled_from(WORDS)))
def test_any_text_is_classified_or_refused(words):
    with contextlib.suppress(InvalidArguments):
        assert parse(" ".join(words)).effect in Effect
