select * from {{ source('farm', 'harvests') }}
