select cast('2031-01-01' as date) as date_day
