"""Every constant of ranking. `benchmarks.search_quality` shows what a change to one costs on each set."""

# Words. A word that a document uses once, in a text of average length, has strength 0.5 (BM25).
LENGTH_WEIGHT = 0.4
REPEATED_COUNT = 2.5
TITLE_STRENGTH = 0.7
# Part of a run-together name, as "ticket" is of supportticket: a table's, and a column's.
FRAGMENT_STRENGTH = 0.75
HINT_STRENGTH = 0.45
# A word of a passage's title or heading.
HEADING_STRENGTH = 0.3
# A synonym, an abbreviation, or two words written as one.
VARIANT_STRENGTH = 0.8
# A word that no document uses cannot tell them apart, but it does show that none of them is the whole answer.
UNKNOWN_WORD_SHARE = 0.25
CONTEXT_WORD_SHARE = 0.3

# A score is closeness in meaning, plus the share of the question's words that are matched times one of these.
TABLE_WORDS = 1.5
PASSAGE_WORDS = 0.8
# Without an embedding, each matched word also stands in for this much closeness.
WORDS_FOR_MEANING = 0.8
NAME_BONUS = 0.3

# A link's strength is closeness plus LINK_WORDS times the saturated weight of shared words, less the passage's mean
# over all tables, so that a page about everything links to nothing.
LINK_WORDS = 1.4
LINK_SATURATION = 1.25
WEAKEST_LINK = 0.08
LINKS_PER_PASSAGE = 4
# A table shows its best few links. Ranking uses more, and reads their pages until it has so many in all.
SHOWN_LINKS = 12
LINKS_PER_TABLE = 32
READ_PAGES = 30
CONFIRMED_LINK = 1.0
# Of the best passage of a page that cites the table, and of its other passages.
CITED_LINK = 0.8
CITED_PAGE_LINK = 0.56

# A rule seldom repeats what its page is about, so a passage is drawn this far towards the best of so many around
# it, for a question and for a table alike. No passage is drawn above GOOD_PASSAGE.
NEIGHBOUR_SHARE = 0.4
NEIGHBOURS = 8
GOOD_PASSAGE = 0.8
# Pages made from one template must not crowd out the rest. A passage loses so much for each step by which it is closer
# than ALIKE to two better ones from other pages; one look-alike may well be a correction.
CROWDING_LOSS = 0.9
ALIKE = 0.4

# What a table gains: from its own name, from the rules that point to it, from its schema's best few, and from each join
# to a table that is already chosen. A near copy of a chosen table loses, and so does a source beside its marts.
TITLE_GAIN = 0.35
SPELLED_OUT_GAIN = 1.0
RULE_GAIN = 0.6
RULE_SPREAD = 0.2
CITING_POINTER = 0.3
SCHEMA_GAIN = 0.6
SCHEMA_BEST = 5
JOIN_GAIN = 0.25
COPY_LOSS = 0.15
COPY_OVERLAP = 0.8
SOURCE_SHARE = 0.75

# What a table gains from past queries: from the nearest ones that read it, from being much read, and from being read
# with a table that is already chosen. The nearest one that reads any of the EXAMPLE_TABLES best is the example.
PAST_QUERY_GAIN = 0.7
PAST_QUERY_SPREAD = 0.2
USE_GAIN = 0.15
READ_WITH_GAIN = 0.4
EXAMPLE_TABLES = 3
EXAMPLE_VALUE = 0.6
GOOD_EXAMPLE = 0.6

# What a rule gains from its link: in a search by how likely the table is, and on a query in full.
SEARCH_LINK_GAIN = 0.65
TABLE_SPREAD = 1.5
GOOD_TABLE = 0.6
QUERY_LINK_GAIN = 0.65
STATEMENT_GAIN = 0.35
WEAKEST_RULE = 0.08
WEAKEST_RULE_SHARE = 0.2


# The log odds that a question needs a hit, fitted on the benchmark's tuning sets: a base, plus so much for its share of
# the best score of its kind, and for the log of its place. A longer question needs more tables; a rule is likelier when
# it scores well, and when any rule does, but less so once the best one answers outright.
TABLE_ODDS = {"base": -5.9, "share": 3.0, "place": -0.8, "question_length": 1.0}
PASSAGE_ODDS = {"base": -6.6, "share": 1.0, "place": -0.9, "score": 1.0, "best": 3.0, "outright": -2.2}
# A fact, term or operation was written for its purpose, as most passages were not.
ENTRY_ODDS = PASSAGE_ODDS | {"base": -5.6, "share": 2.0}

# A brief takes USUAL_SHARE of its budget, or all of it when the chances of what that would leave out add up to
# WORTH_FULL_BUDGET or no table scores SURE_TABLE by itself. A rule's chance counts RULE_WEIGHT times a table's.
USUAL_SHARE = 0.752
WORTH_FULL_BUDGET = 0.26
RULE_WEIGHT = 7.0
SURE_TABLE = 0.8
LEAST_CHANCE = 0.0005
# With this share of the best table's chance a table comes with its values, and with this chance a page is a hit.
LIKELY = 0.5
LIKELY_PAGE = 0.15
FULLER_SHARE = 0.03
USUAL_HITS = 10
USUAL_TABLES = 12
# With no word in common, nothing further than this is a match.
LEAST_CLOSENESS = 0.2
