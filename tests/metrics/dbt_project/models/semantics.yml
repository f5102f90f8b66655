semantic_models:
  - name: bookings
    model: ref('bookings')
    defaults: {agg_time_dimension: booked_at}
    entities:
      - {name: booking, type: primary, expr: booking_id}
      - {name: traveller, type: foreign, expr: booked_by}
    dimensions:
      - {name: booked_at, type: time, type_params: {time_granularity: day}}
      - {name: channel, type: categorical, description: Where the booking was made.}
      - name: size
        type: categorical
        expr: "case when fare >= 60 then 'large' else 'small' end  -- by fare"
        description: Large from a fare of sixty.
    measures:
      - {name: fares, agg: sum, expr: fare, description: Paid at the time of booking.}
      - {name: booking_count, agg: count, expr: "1"}
      - {name: bookers, agg: count_distinct, expr: booked_by}
      - {name: middle_fare, agg: median, expr: fare}
      - {name: high_fare, agg: percentile, expr: fare, agg_params: {percentile: 0.9, use_discrete_percentile: true}}
  - name: tickets
    model: ref('tickets')
    defaults: {agg_time_dimension: sails_on}
    entities:
      - {name: ticket, type: primary, expr: ticket_id}
      - {name: booking, type: foreign, expr: booking_id}
    dimensions:
      - {name: sails_on, type: time, type_params: {time_granularity: day}}
      - {name: deck, type: categorical}
    measures:
      - {name: seats, agg: sum}
  - name: refunds
    model: ref('refunds')
    defaults: {agg_time_dimension: refunded_on}
    entities:
      - {name: refund, type: primary, expr: refund_id}
      - {name: booking, type: foreign, expr: booking_id}
    dimensions:
      - {name: refunded_on, type: time, type_params: {time_granularity: day}}
    measures:
      - {name: refunded, agg: sum, expr: amount}
      - {name: refund_count, agg: sum, expr: "1"}
  - name: passengers
    model: ref('passengers')
    entities:
      - {name: traveller, type: primary, expr: passenger_id}
    dimensions:
      - {name: island, type: categorical, expr: home}
  - name: tills
    model: ref('tills')
    defaults: {agg_time_dimension: counted_on}
    primary_entity: till_count
    entities:
      - {name: till, type: foreign}
    dimensions:
      - {name: counted_on, type: time, type_params: {time_granularity: day}}
    measures:
      - name: cash
        agg: sum
        non_additive_dimension: {name: counted_on, window_choice: max, window_groupings: [till]}

metrics:
  - {name: takings, label: Takings, description: All fares., type: simple, type_params: {measure: fares}}
  - {name: bookings_made, label: Bookings made, type: simple, type_params: {measure: booking_count}}
  - {name: bookers, label: Bookers, type: simple, type_params: {measure: bookers}}
  - {name: seats_sold, label: Seats sold, type: simple, type_params: {measure: seats}}
  - {name: median_fare, label: Median fare, type: simple, type_params: {measure: middle_fare}}
  - {name: high_fare, label: High fare, type: simple, type_params: {measure: high_fare}}
  - {name: cash_held, label: Cash held, type: simple, type_params: {measure: cash}}
  - name: kiosk_takings
    label: Kiosk takings
    type: simple
    type_params: {measure: {name: fares, fill_nulls_with: 0}}
    filter: "{{ Dimension('booking__channel') }} = 'kiosk'"
  - name: skerry_takings
    label: Skerry takings
    type: simple
    type_params: {measure: fares}
    filter: "{{ Dimension('traveller__island') }} = 'Skerry'"
  - name: refunds_paid
    label: Refunds paid
    type: simple
    type_params: {measure: {name: refunded, fill_nulls_with: 0, join_to_timespine: true}}
  - name: fare_per_seat
    label: Fare per seat
    type: ratio
    type_params: {numerator: takings, denominator: seats_sold}
  - name: other_takings
    label: Other takings
    type: derived
    type_params: {expr: takings - kiosk, metrics: [{name: takings}, {name: kiosk_takings, alias: kiosk}]}
  - name: net_takings
    label: Net takings
    type: derived
    type_params: {expr: takings - refunds_paid, metrics: [{name: takings}, {name: refunds_paid}]}
  - name: takings_to_date
    label: Takings to date
    type: cumulative
    type_params: {measure: fares, cumulative_type_params: {period_agg: last}}
  - name: weekly_bookers
    label: Weekly bookers
    type: cumulative
    type_params: {measure: bookers, cumulative_type_params: {window: 7 days}}
  - name: month_to_date
    label: Month to date
    type: cumulative
    type_params: {measure: fares, cumulative_type_params: {grain_to_date: month}}
  - name: takings_growth
    label: Takings growth
    type: derived
    type_params:
      expr: takings - before
      metrics: [{name: takings}, {name: takings, alias: before, offset_window: 1 month}]
  - name: refund_rate
    label: Refund rate
    type: conversion
    type_params:
      conversion_type_params:
        {entity: booking, base_measure: booking_count, conversion_measure: refund_count, window: 7 days}
  - name: regulars_takings
    label: Takings from regulars
    type: simple
    type_params: {measure: fares}
    filter: "{{ Metric('bookings_made', group_by=['traveller']) }} > 3"

saved_queries:
  - name: island_report
    description: What the harbour board reads each quarter.
    query_params:
      metrics: [takings]
      group_by: ["Dimension('traveller__island')", "TimeDimension('metric_time', 'quarter')"]
      where: ["{{ Dimension('booking__channel') }} <> 'kiosk'"]
