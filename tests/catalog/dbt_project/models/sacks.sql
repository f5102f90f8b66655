select * from {{ ref('sifted') }}
