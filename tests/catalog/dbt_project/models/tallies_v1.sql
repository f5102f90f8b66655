select * from {{ ref('sacks') }}
