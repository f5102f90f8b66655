flour:
  target: test
  outputs:
    test: {type: duckdb, path: mill.duckdb, schema: stock}
