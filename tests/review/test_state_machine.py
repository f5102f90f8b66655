"""Several people capture, correct, review, apply, retract and roll back in any order, and the rules hold."""

import re
from collections import Counter
from itertools import count

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, multiple, rule, run_state_machine_as_test

from tacit.errors import Conflict
from tacit.memory.capture import Capture
from tacit.memory.editing import FactEdit
from tacit.memory.model import AWAITING_REVIEW, Kind, Status
from tacit.review.changes import Change
from tacit.review.promotion import Promotion
from tacit.review.sinks import PageText
from tests.memory.gym import MEMBERS, VISITS, VISITS_NOTE

TERMS = ("pilot club", "control club")
AUTHORS = ("analyst", "colleague")
DEFINING = ("The {term} is {value}.", "Correction: the '{term}' is now {value}.", "{term} means {value}")
NOT_DEFINING = ("The {term} is audited by {value}.", "Computed for the {term}: 412 visits, says {value}.")
VALUE = re.compile(r"Town\d+")


class Lifecycle(RuleBasedStateMachine):
    """Every wording has a value of its own, so any text shows which wordings it holds."""

    facts = Bundle("facts")
    changesets = Bundle("changesets")
    values = count()

    def __init__(self, gym):
        super().__init__()
        self.gym, self.app = gym, gym.server.app
        self.people = {name: gym.server.caller(name) for name in (*AUTHORS, "steward", "admin")}
        self.steward, self.review = self.people["steward"], self.app.review
        self.authors = {}
        self.ever_applied = set()
        self.shared_before = {}

    def wording(self, form, term):
        return form.format(term=term, value=f"Town{next(self.values)}")

    def stored(self):
        return self.app.memory.records.get_many(self.authors)

    def definitions(self):
        return {id_ for id_, fact in self.stored().items() if fact.is_live and fact.latest.kind is Kind.DEFINITION}

    def shared(self):
        """What a bystander is given: as facts, on the tables and on the page."""
        bystander = self.people["admin"]
        views = self.app.memory.facts.get_many(bystander, self.authors).values()
        tables = self.app.catalog.catalog.tables(bystander, [VISITS, MEMBERS])
        page = self.app.pages.pages.find(bystander, "clubs")
        places = [tables[VISITS].description, tables[MEMBERS].description, page.body if page else ""]
        return sorted(view.text for view in views), places

    @rule(
        target=facts,
        author=st.sampled_from(AUTHORS),
        term=st.sampled_from(TERMS),
        form=st.sampled_from(DEFINING * 2 + NOT_DEFINING),
        table=st.sampled_from([VISITS, MEMBERS]),
    )
    def capture(self, author, term, form, table):
        shared, before, content = self.shared(), self.definitions(), self.wording(form, term)
        fact = self.app.memory.capturer.capture(
            self.people[author], Capture("business_knowledge", content, entity_urns=[table])
        ).fact
        self.authors[fact.id] = author
        stored = self.stored()
        assert fact.latest.content == content and self.shared() == shared
        assert (fact.latest.kind is Kind.DEFINITION) == (form in DEFINING)
        for id_ in before - self.definitions():
            assert form in DEFINING and (self.authors[id_], stored[id_].latest.term) == (author, term)
        return fact.id

    @rule(id_=facts)
    def edit(self, id_):
        fact, shared = self.stored()[id_], self.shared()
        if fact.is_live:
            content = VALUE.sub(f"Town{next(self.values)}", fact.latest.content)
            edited = self.app.memory.mine.update(self.people[self.authors[id_]], id_, FactEdit(content))
            assert edited.status is Status.PENDING and self.shared() == shared

    @rule(id_=facts, approve=st.booleans())
    def decide(self, id_, approve):
        status, shared = self.stored()[id_].status, self.shared()
        try:
            (self.review.decisions.approve if approve else self.review.decisions.reject)(self.steward, id_)
        except Conflict:
            assert status not in ([Status.PENDING] if approve else AWAITING_REVIEW)
        assert self.shared() == shared

    @rule(target=changesets, id_=facts, place=st.sampled_from([VISITS, MEMBERS, None]))
    def apply(self, id_, place):
        fact, shared = self.stored()[id_], self.shared()
        if not fact.is_live:
            return multiple()
        text = fact.latest.content
        promotion = Promotion([id_], page=PageText("Clubs", text, "clubs", force_new=True))
        if place:
            promotion = Promotion([id_], place, [Change("update_description", detail=text)])
        applied = self.review.promoter.apply(self.steward, promotion)
        self.ever_applied.update(VALUE.findall(text))
        texts, places = self.shared()
        assert text in texts and places[[VISITS, MEMBERS, None].index(place)].count(text) == 1
        if not applied.repeated:
            self.shared_before = {applied.changeset.id: shared}
        return applied.changeset.id

    @rule(changeset=changesets)
    def rollback(self, changeset):
        shared, expected = self.shared(), self.shared_before.pop(changeset, None)
        try:
            self.review.reversal.rollback(self.steward, changeset)
        except Conflict as refusal:
            assert expected is None and self.shared() == shared
            assert "already" in refusal.message or refusal.details["conflicting_changeset_id"] in refusal.message
        else:
            assert expected in (None, self.shared())
            self.shared_before.clear()

    @rule(id_=facts)
    def retract(self, id_):
        values = VALUE.findall(" ".join(r.content for r in self.app.memory.records.revisions(id_)))
        self.review.reversal.retract(self.steward, [id_])
        self.ever_applied.difference_update(values)
        self.shared_before.clear()

    @invariant()
    def one_live_definition_per_author_and_one_shared(self):
        live = [fact for fact in self.stored().values() if fact.is_live]
        own = [(f.author_id, f.latest.term) for f in live if f.latest.slot and f.latest != f.published]
        shared = [fact.published.term for fact in live if fact.published and fact.published.slot]
        assert max(Counter(own + shared).values(), default=0) <= 1

    @invariant()
    def others_are_given_only_what_is_applied_and_no_text_is_lost(self):
        texts, places = self.shared()
        standing = set(VALUE.findall(" ".join(texts)))
        assert standing <= self.ever_applied
        assert set(VALUE.findall(" ".join(places))) == standing
        assert places[0].startswith(VISITS_NOTE)
        hits = self.app.index.find(self.people["admin"], "pilot control club", "insights", limit=50)
        assert sorted(hit.document.text for hit in hits) == texts

    def teardown(self):
        self.gym.reset()
        assert self.shared() == ([], [VISITS_NOTE, "", ""])


def test_the_rules_hold_in_any_order(gym):
    # Shrinking replays whole histories against the store, which takes minutes.
    quick = settings(max_examples=5, stateful_step_count=30, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Lifecycle(gym), settings=quick)


def test_a_fact_stays_on_its_page_through_edits_and_rollbacks_elsewhere(gym):
    state = Lifecycle(gym)
    fact = state.capture("analyst", "control club", DEFINING[0], MEMBERS)
    state.apply(fact, None)
    state.apply(fact, MEMBERS)
    on_visits = state.apply(fact, VISITS)
    state.edit(fact)
    state.edit(fact)
    state.decide(fact, False)
    state.edit(fact)
    state.rollback(on_visits)
    state.apply(fact, MEMBERS)
    state.edit(fact)
    on_page = state.apply(fact, None)
    state.edit(fact)
    state.rollback(on_page)
    state.apply(fact, MEMBERS)
    state.edit(fact)
    state.apply(fact, MEMBERS)
    state.apply(fact, None)
    state.teardown()
