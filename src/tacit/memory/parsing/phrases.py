"""The English phrasings by which people define terms and report figures."""

import re

from tacit.text.terms import NUMBER_WORDS
from tacit.text.words import MONTHS


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


QUOTED = re.compile(r"""(?<!\w)(['"`])(?P<quoted>[^'"`\n]{1,120}?)[,.]?\1(?!\w)""")
ASIDE = re.compile(r" ?\([^()]*\)|, (?:previously|formerly|which was|also (?:called|known as)|a\.?k\.?a) [^,]*,")

LABEL = _pattern(r"(?P<label>[^:=]{1,80}?)(?::| [-–—](?!>)|[–—]) ?(?<!\d:)(?P<rest>[^\s/].*)")
# A label that says what sort of note follows, and so is not itself the term.
META_WORD = _pattern(
    r"\b(?:definitions?|correction|corrected|notes?|n\.?b|update[ds]?|policy|rule|reminder|fyi|"
    r"important|glossary|terms?|terminology|convention|context|fact|caveat|warning|tip|remember|"
    r"results?|computed|calculated|change|revis\w+|amend\w*|clarif\w+|erratum|edit|fix|table|"
    r"dataset|mistake|wrong|sorry|oops|scratch|ignore|disregard|actually|heads[- ]up|preference|"
    r"learned|lesson|memo|finding|observation|"
    r"decision|assumption|answer|reference$|record$|earlier|previous)\b"
    r"|^(?:per|from|for|in|as|going|to be|save|store this)\b"
)
OPENER = _pattern(
    r"(?:(?:please )?(?:remember|note|keep in mind|be aware)(?: that)?|actually|also|again|so|"
    r"ok(?:ay)?|no(?=,)|sorry|oops|wait|fyi|btw|correction|update(?=,)|scratch that|my mistake|"
    r"i was wrong|from now on|going forward|henceforth|here|internally|now|but|and|however|"
    r"let's say|my bad|(?:it )?turns out(?: that)?|heads[- ]up|just so you know|"
    r"by convention|by definition|to (?:be clear|clarify|recap|confirm)|(?:as a )?reminder|"
    r"(?:\w+ ){1,3}(?:says?|said(?: earlier)?|stated|clarified|specified|"
    r"confirm(?:s|ed)|agreed|decided|told (?:me|us)) that|"
    r"(?:\w+ ){1,3}(?:confirmed|agreed|decided|said|says|clarified|stated)(?= (?:the|an?|our) ))[,:]? "
)
_SETTING = (
    r"(?:stud(?:y|ies)|analys[ie]s|reports?|reporting|projects?|teams?|company|business|org\w*|"
    r"purposes?|work|dashboards?|warehouse|sessions?|context|review|exercise|decks?|us|me|now)"
)
_PREPOSITION = r"(?:for|in|within|across|throughout|during|at|on|as used in)"
LEADING_PHRASE = _pattern(
    rf"(?P<phrase>(?:{_PREPOSITION}|per|as|according|from|under|unlike|compared|contrary|after|"
    rf"since|effective|starting|following|based|because|while|whereas|although|despite|around|"
    rf"going|instead|rather)\b[^,]{{0,120}}),(?: |$)"
    rf"|(?P<setting>{_PREPOSITION} (?:this|our|these|the|all|my) (?:[\w-]+ )?{_SETTING}) "
    r"|(?P<onset>(?:from|as of|as from|starting|effective)(?: [\w-]+){1,3}) (?=(?:the|an?|our) )"
    r"|(?P<table>(?:in|on) (?:the )?`?[\w.]+`?(?: table| dataset)?) (?=the |an? |['\"`])"
)
INTERJECTION = _pattern(r"(?:[\w']+ ){0,2}[\w']+, ")
# Says where a term is used, which doesn't make it another term.
SETTING = _pattern(
    rf",? (?:(?:used |we use )?{_PREPOSITION} (?:(?:the )?purposes? of .+|"
    r"(?:this|our|these|my) [\w /-]+?(?<!table)|"
    rf"(?:[\w-]+ ){{0,3}}{_SETTING})|here|going forward|from now on|as (?:we|i) use it),?$"
)
DETERMINER = _pattern(
    r"(?:(?:the|an?|our|my|der|die|das|le|la|les|el) )?(?:(?:company|team|firm)(?:'s|-wide) |company (?=\S+ \S))?"
    r"(?:(?:correct(?:ed)?|updated|revised|official) )?(?:(?:term|phrase|word|label) (?=\S+ \S|['\"]))?"
)
TERM_IN_HEADING = _pattern(
    r"(?:[\w-]+ ){0,3}(?:(?:definition|meaning) of|formula (?:of|for)) (?P<after>.+)"
    r"|(?:[\w-]+ ){0,2}(?:(?:definition|correction|update) (?:for|to|on)|term|definition)"
    r" (?P<quoted>(?:the )?['\"][^'\"]+['\"])"
    r"|(?:(?:correction|update|change) (?:to|of) )?(?P<before>.+?) (?:metric )?(?:definition|formula)"
)
NOT_A_HEADING_TERM = _pattern(
    r"(?:(?:the|an?|our|my|this|that|working|new|old|corrected|updated|revised|business|metric|"
    r"official|earlier|previous|prior|study|team|company|standard|term|final|amended|saved|"
    r"analysis|project|custom|canonical|glossary|agreed|user|reporting|changed) ?)+"
)
NOT_A_TERM = _pattern(
    r"^(?:it|this|that|these|those|there|they|he|she|we|i|you|what|which|how|why|if|when|whenever|"
    r"always|never|do|don't|use|please|some|most|all|both|each|every|no|not|only|(?:no|any|every)thing|make|"
    r"count(?= (?:an?|the|only|all) )|"
    r"exclude|include|filter|join|avoid|prefer|divide|multiply|apply|select|to|for|in|on|by)(?![\w-])"
    r"|\b(?:who|whose|which|that|where|when|because|if|i|we|you)\b"
    r"|\b(?:earlier|previous|last|old) (?:note|message|memory|capture|answer|one|value)\b|[,=<>:]"
    r"|\b(?:changed|corrected|updated|redefined) (?:the|our)\b"
)
OF_TABLE = _pattern(
    r"(?P<column>.+?)(?P<worded> (?:column|field|flag))? (?:in|on|of|from) (?:the )?(?:table )?"
    r"`?(?P<table>[\w.]+)`?(?P<called> table| dataset| view)?"
)
COLUMN = _pattern(
    r"(?:`?(?P<table>[\w.]+)`?(?: table)?(?:'s|') |`?(?P<of>[\w.]+)`? (?:table )?)?"
    r"(?:(?:column|field) (?P<after>\S+)|(?P<before>\S+) (?:column|field))"
)
DOTTED = re.compile(r"(?P<table>[A-Za-z_][\w.]*)\.(?P<column>[A-Za-z_]\w*)")
QUALIFIER = _pattern(r"(?P<term>.+?) (?P<qualifier>(?:for|in|within|across|during) .+)")

_ADVERBS = r"(?:(?:now|actually|really|always|still|simply|just|henceforth|officially|hereby) )*"
_BE = rf"(?:is|are|will be|(?:should|must|shall) {_ADVERBS}be|has been|have been|was|were)"
_MEANS = (
    rf"{_BE} {_ADVERBS}(?:(?:re)?defined|computed|calculated|measured|derived|understood|"
    r"worked out|interpreted|taken|considered(?= to)) (?:here )?"
    r"(?:as|by(?= \w+ing)|to (?:be|mean))|"
    r"(?:(?:will|should|shall) )?(?:means?|refers? to|denotes?|describes?|stands? for|signif(?:y|ies))|"
    r"is (?:short(?:hand)?|our (?:name|term|word)) for|bedeutet|signifie|significa"
)
_CHANGES = (
    rf"(?:(?:has|have) (?:been )?|was |is )?{_ADVERBS}(?:changed|changes|moved|switched|shifted|"
    r"updated|revised|redefined|corrected|raised|lowered|increased|reduced|becomes?|became)"
    r"(?=$|[:,]| (?:to|from|and|[-–—]))(?: from .+?(?= to ))?(?: to)?|becomes?"
)
VERB = _pattern(
    rf"(?:,? {_ADVERBS}(?:(?P<means>{_MEANS})|(?P<changes>{_CHANGES})|"
    r"(?P<once>used to (?:be|mean))|(?P<starts>starts?|begins?|opens)|"
    r"(?P<covers>runs|spans|covers|comprises?|consists? of|equals?|represents?|indicates?|"
    r"measures|counts(?! as)|holds|goes from|lasts|(?:is|are) (?:made up|composed) of)|"
    r"(?P<reports>was|were|came (?:to|out (?:to|at))|comes (?:to|out (?:to|at))|totall?ed|"
    r"amount(?:s|ed) to|st(?:ood|ands) at|reached|work(?:s|ed) out (?:to|at)|returned(?= \W?\d)|had)|"
    r"(?P<be>is|are|(?:will|should|shall) (?:now )?be|remains|stays|ist|sind|est|sont|es)|"
    r"(?P<other>(?:must|should|can|cannot|may|will|does|do|doesn't|don't|never|only|no longer)"
    r"(?: not)?(?: be)? \w+|has|have|ends?|closes|excludes?|includes?|contains?|uses|needs?|"
    r"requires?|gets?|lags|refreshes|updates|loads|resets|applies|belongs|comes from|lives|stores|"
    r"ignores|omits|drops|joins|depends|matters|appears|feeds|drives|expires|prefers|differs))"
    rf"(?![\w'-])|(?P<equals> ?(?:[-=]>|→|(?<![<>!=]):?=(?!=))))[:,]? ?{_ADVERBS}"
)
_TERM = r"(?P<term>.{2,120}?)"
_MEANING = r"(?P<meaning>.+)"
_WE = r"(?:(?:the |our )?\w+ )?(?:(?:now|will|should|always|usually|has|have) )?"
CLASSING = _pattern(
    r"(?P<meaning>.+?) (?:(?:is|are) (?:now |also )?(?:considered|classed as|classified as)|"
    r"(?:now |also )?(?:counts?|qualif(?:y|ies)) as) (?P<term>[^,(]{2,80})(?:[,(].*)?"
)
# Sentences that define their term somewhere other than as the subject.
DEFINING_FORMS = tuple(
    _pattern(form)
    for form in (
        rf"{_WE}(?:re)?define[sd]? {_TERM} (?:as|to be|to mean) {_MEANING}",
        rf"{_WE}(?:calculate|compute|work out|(?<=we )measure) {_TERM} (?:as(?! of)|by(?= \w+ing)) {_MEANING}",
        rf"by {_TERM},? {_WE}means? {_MEANING}",
        rf"(?:when(?:ever)?|if) (?:[\w-]+ ){{1,3}}?(?:says?|mentions?|asks? (?:for|about)|"
        rf"refers? to|talks? about|writes?) {_TERM},? (?:\w+ )?(?:now )?(?:means?|"
        rf"(?:are|am|is) referring to|refers? to|(?<=, )use) {_MEANING}",
        rf"{_WE}uses? {_TERM} to (?:mean|refer to|denote|describe) {_MEANING}",
        rf"{_WE}uses? the (?:term|phrase|name) {_TERM} for {_MEANING}",
        rf"let {_TERM} (?:be|mean|denote) {_MEANING}",
        rf"{_WE}(?:treat|interpret|read|take) (?P<term>the [\w -]+?|(?:the )?['\"].+?['\"])"
        rf" (?:as|to mean) {_MEANING}",
        rf"what {_WE}calls? {_TERM} (?:is|are) {_MEANING}",
        rf"{_WE}calls? (?:some|any)(?:one|body|thing) {_TERM} (?:if|when|once|after) {_MEANING}",
        rf"{_WE}calls? (?!is |are |have |now )(?P<meaning>.+) (?P<term>(?:the|an?|our) [\w -]+|['\"].+['\"])",
        r"(?P<meaning>.+?) (?:is|are) (?:now |also )?(?:called|known as|termed|referred to as|what we call) "
        r"(?P<term>[^,(]{2,80})(?:[,(].*)?",
        CLASSING.pattern,
    )
)

# "A member is lapsed when…" defines "lapsed member".
CONDITION = _pattern(
    rf"(?P<we>{_WE}(?:consider|call|count|deem)s? )?an? (?P<noun>[\w-]+(?: [\w-]+)??) "
    r"(?(we)(?:as )?|(?:only )?(?:is|counts as|becomes) (?:now )?(?:considered |deemed |called )?)"
    r"(?:an? (?=\S+ (?P=noun)))?['\"]?"
    r"(?P<quality>(?!only|even|just|once|twice|again)[\w-]+(?: risk)?)(?: (?P=noun))?['\"]? "
    r"(?:only )?(?:if|when|once|after) (?P<meaning>.+)"
)
# "Baskets over £80 are big baskets" defines what it ends with.
NAMING = _pattern(
    r"(?P<meaning>[\w -]+ (?:over|under|above|below|with|without|(?:more|less|fewer) than) .+?) (?:is|are) (?:now )?"
    r"(?P<term>(?:an? )?['\"]?[a-z-]+ [a-z-]+['\"]?)"
)

DEFINITION_CUE = _pattern(r"\b(?:definition|glossary|terminology|defined?)\b")
DEFINING_MEANING = _pattern(
    r"(?:any(?:one|body|thing)?|every(?:one)?|all(?! (?:in|on|at|for|from)\b)|those|someone|one (?:that|who\w*|with)|"
    r"whichever|the (?:set|group|sum|number|count|share|ratio|percentage|average|period) of)\b"
    r"|an? (?:[\w-]+ ){1,3}(?:who|whose|that|which|where|with|without)\b"
)
# After "is", these say something about the term and don't say what it is.
REMARK_MEANING = _pattern(
    r"(?:(?:only|all|also|often|usually|never|not|very|too|quite|currently|mostly|typically|\w+ly) )*"
    r"(?P<verb>(?:\w{2,}ed|kept|shown|held|built|run|set|sent|known|drawn|taken|given|seen|written|"
    r"hidden|sold|bought|put|left|found|done|"
    r"paid|chosen|made|due|exempt|\w{3,}ing|\w+[ai]ble)(?=$|,| (?:by|in|on|at|to|for|from|with|as|every|each|once|"
    r"twice|up|down|out|off|after|before|when|until|since|and|\w+ly)\b)|important|confidential|"
    r"sensitive|useful|relevant|critical|optional|mandatory|wrong|incorrect|stale|slow|null|empty|"
    r"unique|missing|different|distinct|separate|similar|subject|part|under review|seasonal|"
    r"volatile|popular|private|internal|valid|meaningful|small(?:er)?|large(?:r)?(?= than|$))\b"
    r"|(?:not|never|\w+'s)\b"
)
SUPPOSING = _pattern(
    r"^(?:suppose|what if|maybe|perhaps|hypothetically|historically|originally|back in)\b|^(?:proposal|idea):"
    r"|\b(?:but|though) (?:we (?:do not|never|ignore)|(?:that|this) is (?:wrong|not|incorrect|outdated))"
)
# "A regular has at least five visits" says what it takes to be one.
THRESHOLD = _pattern(r"an? [\w -]+ has (?:\w+ )?(?:at least|at most|more than|fewer than|less than|over|no) .+")
FORM = _pattern(r"^term: ?['\"]?([^.\n;,'\"]+)['\"]?[.\n;,]\s*(?:meaning|definition|means): ?")
POINTS_ELSEWHERE = _pattern(r"(?:related|see|compare|contrast|unlike|distinct|cf|not to be|note)\b")
CONTINUES = _pattern(r"(?:it|this|they|that)(?:'s|'re| is| are)? (?:now )?(?:means? |refers to )?")

# Only an opening that says so marks a correction. "Now" and "actually" may bring mere news.
CORRECTION = _pattern(r"\W*(?:correction|corrected|erratum|amendment|scratch that|korrektur|corrección)\b")
_VALUE = r"(?:[A-Z][\w/&.+-]*|['\"][^'\"]+['\"]|[$€£¥]?-?\d[\w,.:/%+-]*(?: [a-z]+)??)"
# Names, dates and amounts, and nothing more before the first comma: "Leeds", "1 to 14 June", "21 days".
VALUE = re.compile(rf"{_VALUE}(?: (?:(?:to|through|and) )?{_VALUE}){{0,5}}(?: now)?(?:$|, | \()")
FORMULA = _pattern(
    r"(?:[\w.]+ ){1,4}(?:minus|plus|less(?! than)|times|divided by|multiplied by|[+*/×÷]) |\w+\(|\S+(?: - \S+)+$"
)

_COUNT = rf"(?:[$€£¥]? ?-?\d[\d,.]*|(?:{'|'.join(sorted(NUMBER_WORDS))})\b)"
_ROUGHLY = r"(?:(?:about|around|roughly|approximately|exactly|only|currently|now|USD|EUR|~) ?)*"
_MONTH = "|".join(sorted(MONTHS))
FIGURE = _pattern(
    rf"{_ROUGHLY}(?!\d+ (?:to \d+ )?(?:{_MONTH})\b|\d{{4}}-\d\d)"
    rf"(?!(?:19|20)\d\d\b(?![,.]\d)|\d+(?:st|nd|rd|th)\b|one (?:that|wh|of|with)){_COUNT}"
)
PRECISE_FIGURE = re.compile(r"(?<![\w.-])(?!(?:19|20)\d\d\b(?![,.]\d))\d[\d,]*(?:\.\d+)?(?![\w%-]|[.,]\d)")
# A figure that closes a formula, as in `SUM(x) = 1,204.50`.
RESULT = _pattern(r"(?:(?<![<>!])=|[:–—]|\btotall?ing|\bwhich (?:is|was|came to|comes to)) ?[$€£¥]?(\d+[,.]\d[\d,.]*)")
COMPUTED = _pattern(
    r"^\W*(?:(?:i|we) )?(?:just )?(?:(?:re)?computed|calculated|counted|measured|ran|queried|found|"
    r"observed|checked|verified|(?:query )?results?|answer|finding|snapshot)\b(?! [\w ]{0,20}(?:is|are|means) [a-z])"
    r"|\b(?:turn(?:s|ed) out to be|(?:query|data) (?:show(?:s|ed)|returned|gave)|"
    r"(?:per|according to|from) (?:the|my|today's) (?:latest )?query)\b|\((?:computed|calculated)\b(?! as| by)"
)
MOMENT = _pattern(
    r"\b(?:as of|as at|currently|at present|at the moment|right now|so far|to date|today|yesterday|"
    r"on average|last (?:week|month|quarter|year))\b"
)
PERIOD = _pattern(rf"\b(?:(?:19|20)\d\d|q[1-4]|fy ?\d+|{_MONTH})\b")
HEADCOUNT = _pattern(
    rf"\bthere (?:are|is|were|was) {_ROUGHLY}{_COUNT}(?! (?:rows?|records?) (?:per|for each))|"
    rf"\b(?:we|i) (?:currently )?(?:have|had|run|operate) {_ROUGHLY}{_COUNT}|"
    rf"\b(?:has|have|holds|contains) {_ROUGHLY}{_COUNT} (?:rows|records|entries)\b(?! per| for each)|"
    rf"^(?:the )?(?:total|number|count) (?:number )?of .+ (?:is|=) {_ROUGHLY}{_COUNT}"
)
