-- SAMPLE stands for a table of four rows: i integer, g varchar, d decimal, f double, t date.

-- Numbers
select 7/2, -7/2, 7%2, -7%2, 7e0/2, 1e0/0, 2147483648, 1.5+1, 1.5*2.25, round(2.5), round(2.5e0), floor(5), ceil(1.5),
    floor(-1.5e0), abs(-1), sign(-3), power(2,3), sqrt(4), ln(1), log(2,8), log10(100), log2(8), exp(0), mod(7,2),
    truncate(1.9), truncate(-1.9e0), cbrt(27), pi(), e(), degrees(pi()), width_bucket(5,0,10,5);

-- Casts and literals
select cast(2.5e0 as int), cast(2.5 as int), cast('12' as bigint), try_cast('x' as int), try_cast('1.5' as int),
    try(1/0), cast(1.50 as varchar), cast(true as varchar), cast('abcdef' as varchar(3)),
    cast(12.345 as decimal(10,2)), cast(1.5 as decimal), decimal '1.50', real '1.1', cast(1 as boolean),
    cast(null as integer), null, typeof(1.5), typeof(date '2020-01-01'), tinyint '1';

-- Intervals
select date '2024-01-31' + interval '1' month, date '2024-03-01' - interval '1' day,
    interval '1' day + date '2024-01-01', timestamp '2024-01-01 00:00:00.000' + interval '90' minute,
    date '2024-03-01' - date '2024-01-01', timestamp '2024-01-02 00:00:00' - timestamp '2024-01-01 01:00:00',
    interval '14' month, interval '2' day * 3, date_add('day', -3, date '2024-01-01'),
    date_add('quarter', 1, date '2024-01-31'), date_add('week',1+1,date '2024-01-01'),
    date_add('hour', 3, timestamp '2024-01-01 00:00:00.000'), interval '1-2' year to month,
    interval '1 02:03:04' day to second;

-- Differences and truncation of dates
select date_diff('month', date '2024-01-31', date '2024-02-01'),
    date_diff('day', timestamp '2024-01-01 23:00:00', timestamp '2024-01-02 01:00:00'),
    date_diff('year', date '2000-06-01', date '2024-01-01'), date_diff('week', date '2024-01-06', date '2024-01-09'),
    date_trunc('month', date '2024-02-15'), date_trunc('week', timestamp '2024-02-15 10:00:00.000'),
    date_trunc('quarter', date '2024-05-15'), last_day_of_month(date '2024-02-03'), date('2024-01-02'),
    date(timestamp '2024-01-02 10:00:00');

-- Parts of dates
select extract(dow from date '2024-01-07'), extract(doy from date '2024-02-07'), extract(week from date '2024-12-30'),
    extract(yow from date '2024-12-30'), extract(day_of_week from date '2024-01-07'),
    extract(second from timestamp '2024-01-01 01:02:03.456'), day_of_week(date '2024-01-07'),
    day_of_month(date '2024-01-07'), day_of_year(date '2024-02-07'), week_of_year(date '2024-02-07'),
    yow(date '2024-12-30'), millisecond(timestamp '2024-01-01 01:02:03.456'), quarter(date '2024-05-01'),
    extract(day from interval '3' day), hour(timestamp '2024-01-01 01:02:03');

-- Formatting and parsing dates
select date_format(timestamp '2024-01-07 15:04:05', '%Y-%m-%d %H:%i:%s'),
    date_format(date '2024-01-07', '%b %e %W %M %y %j %a %c'),
    date_format(timestamp '2024-01-07 15:04:05', '%h %p %T %x-%v'),
    format_datetime(timestamp '2024-01-07 15:04:05', 'yyyy-MM-dd HH:mm:ss'),
    format_datetime(date '2024-01-07', 'MMM d, EEEE'), date_parse('2024/01/07', '%Y/%m/%d'),
    parse_datetime('2024-01-07','yyyy-MM-dd'), to_iso8601(date '2024-01-07'),
    to_iso8601(timestamp '2024-01-07 01:02:03.000'), from_iso8601_date('2024-01-07'),
    from_iso8601_timestamp('2024-01-07T01:02:03Z'), to_unixtime(timestamp '2024-01-07 00:00:00'),
    from_unixtime(1704585600), from_unixtime(1704585600,'Asia/Tokyo'),
    cast(timestamp '2024-01-07 01:02:03.000' as varchar), cast(date '2024-01-07' as varchar),
    cast('2024-01-07 01:02:03' as timestamp), cast(date '2024-01-07' as timestamp), time '01:02:03.000';

-- Time zones
select timestamp '2024-01-07 01:00:00.000' at time zone 'America/New_York',
    date(timestamp '2024-01-07 01:00:00' at time zone 'America/New_York'),
    hour(at_timezone(timestamp '2024-01-07 01:00:00 UTC', 'Asia/Tokyo')),
    date_trunc('day', timestamp '2024-01-07 01:00:00.000 UTC' at time zone 'America/New_York'),
    with_timezone(timestamp '2024-01-07 01:00:00.000','Europe/Paris'), timestamp '2024-01-07 01:00:00.000 +05:30',
    cast(timestamp '2024-01-07 01:00:00.000 Asia/Tokyo' as varchar),
    cast(timestamp '2024-01-07 01:00:00.000 Asia/Tokyo' as timestamp),
    timestamp '2024-01-07 09:00:00 Asia/Tokyo' = timestamp '2024-01-07 00:00:00 UTC',
    timestamp '2024-03-09 12:00:00.000 America/New_York' + interval '1' day,
    timestamp '2024-01-07 01:00:00.123456789', timestamp '2024-01-07 01:00:00.123456', current_timezone(),
    timestamp '2024-01-07 01:00:00.000' at time zone '-08:00';

-- Text
select 'a'||'b', concat_ws('-','a',null,'b'), length('äb'), lower('Ä'), substr('hello',2,2), substr('hello',-2),
    substr('hello',0,2), substring('hello' from 2 for 2), strpos('hello','l'), position('l' in 'hello'),
    replace('aXb','X'), reverse('abc'), lpad('1',3,'0'), rpad('abc',2,'x'), trim('  a '), trim(both 'x' from 'xax'),
    ltrim(' a'), split('a,b',','), split('a,b,c',',',2), split_part('a,b',',',3), starts_with('abc','a'), chr(65),
    codepoint('A'), levenshtein_distance('a','ab'), translate('abc','ab','x'), format('%s-%d','a',1),
    format('%,d',1234567), format('%,.2f',1234.5), format('%05d',12), 'abc' like 'a_c', 'a_c' like 'a\_c' escape '\',
    'a\b' like 'a\b', split_to_map('a=1,b=2',',','='), 'a\nb', U&'\00e4';

-- Patterns, bytes and URLs
select regexp_like('abc','b'), regexp_extract('abc','x'), regexp_extract('a1b22','\d+'),
    regexp_extract('a1b22','([a-z])(\d)',2), regexp_extract_all('a1b22','\d+'), regexp_replace('a1b22','\d'),
    regexp_replace('ab','(a)(b)','$2$1'), regexp_split('a1b','\d'), regexp_count('a1b2','\d'),
    to_hex(md5(to_utf8('a'))), to_hex(sha256(to_utf8('a'))), to_base64(to_utf8('a')), from_utf8(from_base64('YQ==')),
    length(X'FF00'), url_extract_host('http://a.b/c?d=1'), url_extract_parameter('http://a.b/c?d=1','d'),
    url_extract_path('http://a.b/c?d=1'), url_encode('a b'), to_base(255,16), bitwise_left_shift(1,3);

-- Arrays
select array[1,2][1], element_at(array[1,2],5), element_at(array[1,2],-1), cardinality(array[1]),
    contains(array[1],1), array_join(array['a','b'],','), array_join(array[1,2],','), array_sort(array[3,1,null]),
    array_distinct(array[2,1,2]), array_max(array[1,2]), array_position(array[1,2],3), array_remove(array[1,2],1),
    slice(array[1,2,3,4],2,2), slice(array[1,2,3,4],-2,1), sequence(1,3), sequence(3,1),
    sequence(date '2024-01-01', date '2024-03-01', interval '1' month),
    sequence(date '2024-01-01', date '2024-01-03'), transform(array[1,2], x -> x/2), filter(array[1,2], x -> x>1),
    reduce(array[1,2],0,(s,x)->s+x,s->s*2), array[1]||array[2], concat(array[1],array[2]),
    flatten(array[array[1],array[2]]), array_union(array[1,2],array[2,3]), array_intersect(array[1,2],array[2]),
    array_except(array[1,2],array[2]), arrays_overlap(array[1],array[1]), any_match(array[1],x->x>0),
    all_match(array[1],x->x>1), zip(array[1],array['a']), repeat('a',2), reverse(array[1,2]),
    array[date '2024-01-01'], array[1.5,2.25];

-- Maps and rows
select map(array['a'],array[1]), map(array[1],array['x']), element_at(map(array['a'],array[1]),'b'),
    map(array['a'],array[1])['a'], cardinality(map(array['a'],array[1])), map_keys(map(array['a'],array[1])),
    map_values(map(array['a'],array[1])), row(1,'a'), cast(row(1,'a') as row(x int,y varchar)), (1,2)=(1,2),
    map(array['key','value'],array[1,2]), uuid '12151fd2-7586-11e9-8f9e-2a86e4085a59';

-- JSON
select json '{"a":1}', json_extract('{"a":{"b":1}}','$.a'), json_extract_scalar('{"a":"x"}','$.a'),
    json_extract_scalar('{"a":[1]}','$.a'), json_extract_scalar('{"a":[1]}','$.a[0]'), json_array_length('[1,2]'),
    json_format(json '[1]'), json_parse('[1]'), cast(json '[1,2]' as array(integer)), cast('a' as json),
    cast(array[1] as json), json_size('{"a":[1,2]}','$.a'), json_query('{"a":[1]}','lax $.a'),
    json_value('{"a":1}','lax $.a'), json_exists('{"a":1}','lax $.a'), json_array_contains('[1]',1),
    json_array_get('[1]',0);

-- Conditions
select greatest(1,null), least(1,2), coalesce(null,1), nullif(1,1), if(true,1), if(false,1,2),
    case 1 when 1 then 'a' end, 1 is distinct from null, 1 between 0 and 2, 1 in (1,null), 1 = any (values 1),
    2 > all (select 1), exists(select 1), is_nan(nan()), is_finite(1e0), not true;

-- Aggregates
select count(*), count(distinct g), sum(i), sum(d), sum(f), avg(i), avg(f), min(t), max_by(g,i), min_by(g,i),
    max(i,2), max_by(g,i,2), count_if(i>9), count_if(i>1), bool_and(i>0), every(i>0), bool_or(i>3), stddev(i),
    stddev_pop(i), variance(i), var_pop(i), corr(i,f), covar_samp(i,f), regr_slope(f,i), skewness(f), kurtosis(f),
    approx_distinct(g), approx_percentile(f,0.9), array_agg(i order by i desc), array_agg(distinct g order by g),
    listagg(g,',') within group (order by i), map_agg(i,g), histogram(g), geometric_mean(f),
    sum(i) filter (where g='a'), arbitrary(1), any_value(1), sum(i)/count(*), round(sum(d)/3,2),
    map_agg(i,g) filter (where i>1), cast(sum(i) as double)/3, sum(i*d), sum(i)*1.5
from SAMPLE;

-- Windows
select row_number() over (order by i), rank() over (order by g), ntile(2) over (order by i), lag(i) over (order by i),
    lead(i,1,0) over (order by i), sum(i) over (order by i rows between 1 preceding and current row),
    percent_rank() over (order by i), cume_dist() over (order by i), first_value(i) ignore nulls over (order by i),
    count_if(i>2) over (), i/2, t + interval '1' day, date_trunc('month',t), nth_value(i,2) over (order by i),
    sum(i) over (order by t range between interval '1' day preceding and current row)
from SAMPLE order by i;

-- Shapes of queries
select g, sum(i) from SAMPLE group by rollup(g) order by 1;
select i/2 as h, count(*) from SAMPLE group by i/2 order by 1;
select * from unnest(array[1,2],array['a']) as u(x,y);
select * from unnest(array['a','b']) with ordinality as u(x,n);
select * from unnest(map(array['a'],array[1])) as u(k,v);
select * from unnest(array[row(1,'a')]) as u(k,v);
select i, x from SAMPLE cross join unnest(sequence(1,i)) u(x) where i<3 order by 1,2;
select i, x from SAMPLE left join unnest(filter(array[1,2],e->e>i)) u(x) on true order by 1,2;
select d from unnest(sequence(date '2024-01-01', date '2024-01-03', interval '1' day)) t(d);
values 1,2;
values (1,'a'),(2,'b');
select * from (values 1,2);
select * from (select 1, 2);
select 1 as "A b", 2 as Up, a.G from SAMPLE a order by i limit 1;
select a.*, b.*, 1+1 from (select 1 x) a, (select 2 x) b;
select i from SAMPLE order by i offset 1 limit 2;
select i from SAMPLE order by i fetch first 2 rows only;
select i from SAMPLE order by i limit all;
select nullif(i,2) from SAMPLE order by 1 desc;
select 1 union all select 2 order by 1;
(select 1 x) intersect (select 1) except (select 2);
select i, y from SAMPLE a, lateral (select a.d/4.0000 y) order by 1;
with function f(x integer) returns integer return x*2 select f(i) from SAMPLE order by 1;
select * from table(sequence(start=>1, stop=>3));
select a.i from SAMPLE a join SAMPLE b on a.t + interval '1' day = b.t and a.d/2.0 < 99 order by 1;
select g from SAMPLE a join (select 'a' g) b using (g) order by 1;
with z as (select cast(t as timestamp) at time zone 'America/New_York' as loc from SAMPLE) select date(loc), loc from z order by 1;
select count(*) from SAMPLE tablesample bernoulli (100);
select sum(i) over w from SAMPLE window w as (order by i) order by 1;
select distinct g from SAMPLE order by g;
select i as t, t as i from SAMPLE order by i desc;
