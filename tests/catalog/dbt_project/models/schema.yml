sources:
  - name: farm
    schema: raw
    tables:
      - name: harvests
        description: What the combine reports.
        columns:
          - name: grams
            description: Weighed at the gate.
          - name: season
            data_tests:
              - accepted_values: {arguments: {values: [early, late]}}

models:
  - name: sifted
    config: {materialized: ephemeral}
  - name: growers
    columns:
      - name: id
        data_tests: [unique, not_null]
      - name: district
        config: {meta: {contains_pii: true}}
  - name: sacks
    description: One row for each sack.
    config: {tags: [nightly], meta: {owner: "@miller"}}
    columns:
      - name: grain
        description: What was milled.
        data_tests:
          - accepted_values: {arguments: {values: [rye, Spelt, wheat, oats]}}
      - name: grower_id
        data_tests:
          - relationships: {arguments: {to: "ref('growers')", field: id}}
  - name: tallies
    config: {meta: {owner: {name: Counting house, email: counts@example.com}}}
    columns:
      - name: shift
        data_tests:
          - accepted_values: {arguments: {values: "{{ var('shifts', ['day', 'night']) }}"}}
          - unique: {config: {severity: warn}}
      - name: grade
        data_tests:
          - accepted_values: {arguments: {values: [fine, coarse]}, config: {severity: warn}}
      - name: stone
        data_tests:
          - accepted_values: {arguments: {values: ["'upper'", "{{ var('stone', 1) }}"], quote: false}}
      - name: batch
        data_tests:
          - accepted_values
          - relationships: {arguments: {to: "ref('sacks')"}}
    latest_version: 2
    versions:
      - {v: 1, deprecation_date: 2020-01-01}
      - {v: 2}
  - name: metricflow_time_spine
    time_spine: {standard_granularity_column: date_day}
    columns:
      - {name: date_day, granularity: day}

semantic_models:
  - name: sacks
    model: ref('sacks')
    defaults: {agg_time_dimension: milled_on}
    entities:
      - {name: sack, type: primary, expr: sack_id}
    dimensions:
      - {name: cereal, type: categorical, expr: grain}
      - {name: milled_on, type: time, type_params: {time_granularity: day}}
    measures:
      - {name: weight, agg: sum, expr: grams}

metrics:
  - name: all_weight
    label: Total weight
    type: simple
    type_params: {measure: weight}
  - name: rye_weight
    label: Rye weight
    description: Grams of rye that were milled.
    type: simple
    type_params: {measure: weight}
    filter: "{{ Dimension('sack__cereal') }} = 'rye'"
  - name: rye_share
    label: Rye share
    type: ratio
    type_params: {numerator: rye_weight, denominator: all_weight}
  - name: other_weight
    label: Other weight
    type: derived
    type_params:
      expr: all_weight - rye
      metrics: [{name: all_weight}, {name: rye_weight, alias: rye}]
  - name: running_weight
    label: Running weight
    type: cumulative
    type_params: {measure: weight}
