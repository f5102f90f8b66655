"""Several people capture, edit, preview, apply, retract and roll back, in any order and at once, and the rules hold.

TACIT_TEST_HISTORIES sets how many histories are run. Each batch of them has a new store, so that none slows the next.
"""

import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from tacit.errors import Conflict
from tacit.memory.capture import Capture
from tacit.memory.editing import FactEdit
from tacit.memory.model import AWAITING_REVIEW, Kind, Status
from tacit.review.changes import Change
from tacit.review.promotion import OutdatedPreview, Promotion
from tacit.review.sinks import PageText
from tests.memory.gym import MEMBERS, VISITS, VISITS_NOTE, Gym
from tests.support.sizes import examples

HISTORIES = int(os.environ.get("TACIT_TEST_HISTORIES", examples(8)))
BATCH = 100
STEPS = 8

TERMS = ("pilot club", "control club")
AUTHORS = ("analyst", "colleague")
PLACES = (VISITS, MEMBERS, None)
DEFINING = ("The {term} is {value}.", "Correction: the '{term}' is now {value}.", "{term} means {value}")
NOT_DEFINING = ("The {term} is audited by {value}.", "Computed for the {term}: 412 visits, says {value}.")
# Who wins a race decides which previews and changesets exist. Hypothesis needs draws that don't depend on that.
PICK = st.integers(0, 5)
VALUE = re.compile(r"Town\d+")
LESSONS = {
    "author": st.sampled_from(AUTHORS),
    "term": st.sampled_from(TERMS[:1] * 2 + TERMS),
    "form": st.sampled_from(DEFINING * 2 + NOT_DEFINING),
    "table": st.sampled_from(PLACES[:2]),
}


class Lifecycle(RuleBasedStateMachine):
    """Every wording has a value of its own, so any text shows which wordings it holds."""

    facts = Bundle("facts")
    values = count()

    def __init__(self, gym, tally):
        super().__init__()
        self.app, self.tally = gym.server.app, tally
        self.people = {name: gym.server.caller(name) for name in (*AUTHORS, "steward", "admin")}
        self.steward, self.review = self.people["steward"], self.app.review
        self.authors = {}
        self.ever_applied = set()
        self.made, self.changesets, self.previews = [], [], []
        self.shared_before = {}
        self.shared = ([], [VISITS_NOTE, "", ""])

    def stored(self):
        return self.app.memory.records.get_many(self.authors)

    def given_to_a_bystander(self):
        """As facts, on the tables and on the page."""
        bystander = self.people["admin"]
        views = self.app.memory.facts.get_many(bystander, self.authors).values()
        tables = self.app.catalog.catalog.tables(bystander, [VISITS, MEMBERS])
        page = self.app.pages.pages.find(bystander, "clubs")
        places = [tables[VISITS].description, tables[MEMBERS].description, page.body if page else ""]
        return sorted(view.text for view in views), places

    @initialize(target=facts, **LESSONS)
    def start(self, **lesson):
        self.tally["histories"] += 1
        return self.capture(**lesson)

    @rule(target=facts, **LESSONS)
    def capture(self, author, term, form, table):
        before, content = self.stored(), form.format(term=term, value=f"Town{next(self.values)}")
        capture = Capture(
            "business_knowledge", content, entity_urns=[table], suggested_actions=[{"detail": content[:-1]}]
        )
        fact = self.app.memory.capturer.capture(self.people[author], capture).fact
        self.authors[fact.id] = author
        assert fact.latest.content == content and (form in DEFINING or fact.latest.kind is not Kind.DEFINITION)
        for id_, now in self.stored().items():
            if id_ in before and before[id_].is_live and not now.is_live:
                assert form in DEFINING and (self.authors[id_], now.latest.term) == (author, term)
        return fact.id

    @rule(id_=facts)
    def edit(self, id_):
        content = VALUE.sub(f"Town{next(self.values)}", self.stored()[id_].latest.content)
        try:
            edited = self.app.memory.mine.update(self.people[self.authors[id_]], id_, FactEdit(content))
        except Conflict:
            return
        assert edited.status is Status.PENDING and edited.latest.content == content
        assert set(VALUE.findall(str(edited.latest.stated))) <= set(VALUE.findall(content))

    @rule(id_=facts, approve=st.booleans())
    def decide(self, id_, approve):
        status = self.stored()[id_].status
        try:
            (self.review.decisions.approve if approve else self.review.decisions.reject)(self.steward, id_)
        except Conflict:
            assert status not in ([Status.PENDING] if approve else AWAITING_REVIEW)

    def promotion(self, id_, place):
        text = self.stored()[id_].latest.content
        if place:
            return Promotion([id_], place, [Change("update_description", detail=text)])
        return Promotion([id_], page=PageText("Clubs", text, "clubs", force_new=True))

    def note(self, promotion, applied):
        self.ever_applied.update(VALUE.findall(str(promotion)))
        if not applied.repeated:
            self.made.append(applied.changeset.id)
            self.changesets.append(applied.changeset.id)
            self.shared_before = {applied.changeset.id: self.shared}
        return applied.changeset.id

    @rule(id_=facts, place=st.sampled_from(PLACES), only_preview=st.booleans())
    def apply_or_preview(self, id_, place, only_preview):
        (self.preview if only_preview else self.apply)(id_, place)

    def apply(self, id_, place):
        fact = self.stored()[id_]
        if not fact.is_live:
            return None
        promotion = self.promotion(id_, place)
        changeset = self.note(promotion, self.review.promoter.apply(self.steward, promotion))
        self.shared = texts, places = self.given_to_a_bystander()
        assert fact.latest.content in texts and places[PLACES.index(place)].count(fact.latest.content) == 1
        return changeset

    def preview(self, id_, place):
        if not self.stored()[id_].is_live:
            return None
        promotion = self.promotion(id_, place)
        shown = self.review.promoter.preview(self.steward, promotion)
        previewed = replace(promotion, state=shown.state), shown
        self.previews.append(previewed)
        return previewed

    def apply_as_shown(self, previewed):
        """Either exactly what was shown happens, or nothing does."""
        promotion, shown = previewed
        try:
            applied = self.review.promoter.apply(self.steward, promotion)
        except Conflict as refusal:
            assert not isinstance(refusal, OutdatedPreview) or refusal.current.state != shown.state
            return None
        if not applied.repeated:
            assert applied.differences == shown.differences
            assert [old.id for old in applied.retired] == [old.id for old in shown.retired]
        return applied

    @rule(pick=PICK)
    def apply_an_earlier_preview(self, pick):
        if not self.previews:
            return
        previewed = self.previews[pick % len(self.previews)]
        applied = self.apply_as_shown(previewed)
        self.tally["earlier previews applied" if applied else "earlier previews refused"] += 1
        if applied:
            self.note(previewed[0], applied)
            self.shared = self.given_to_a_bystander()

    @rule(one=facts, other=facts, edited=facts, place=st.sampled_from(PLACES))
    def apply_two_and_edit_at_once(self, one, other, edited, place):
        previewed = [
            self.preview(id_, place) for id_, fact in self.stored().items() if id_ in (one, other) and fact.is_live
        ]
        with ThreadPoolExecutor(4) as pool:
            applying = [pool.submit(self.apply_as_shown, each) for each in previewed]
            others = [pool.submit(self.edit, edited), pool.submit(self.preview_if_free, one, place)]
        assert [each.result() for each in others] == [None, None]
        done = [(each[0], applied) for each, job in zip(previewed, applying, strict=True) if (applied := job.result())]
        self.tally.update({"racing applies done": len(done), "racing applies refused": len(previewed) - len(done)})
        for each in sorted(done, key=lambda each: each[1].changeset.created_at):
            self.note(*each)
        self.shared_before, self.shared = {}, self.given_to_a_bystander()

    def preview_if_free(self, id_, place):
        try:
            self.preview(id_, place)
        except Conflict:
            return

    @rule(pick=PICK)
    def roll_back_any(self, pick):
        if self.changesets:
            self.rollback(self.changesets[-1 - pick % len(self.changesets)])

    def rollback(self, changeset):
        expected = self.shared_before.pop(changeset, None)
        try:
            self.review.reversal.rollback(self.steward, changeset)
        except Conflict as refusal:
            assert expected is None
            assert "already" in refusal.message or refusal.details["conflicting_changeset_id"] in refusal.message
        else:
            self.made.remove(changeset)
            self.shared_before, self.shared = {}, self.given_to_a_bystander()
            assert expected in (None, self.shared)

    @rule(id_=facts)
    def retract(self, id_):
        values = VALUE.findall(" ".join(r.content for r in self.app.memory.records.revisions(id_)))
        self.review.reversal.retract(self.steward, [id_])
        self.ever_applied.difference_update(values)
        self.shared_before, self.shared = {}, self.given_to_a_bystander()

    @invariant()
    def only_a_decision_changes_what_others_are_given_and_no_text_is_lost(self):
        self.tally["steps"] += 1
        texts, places = self.given_to_a_bystander()
        assert (texts, places) == self.shared
        standing = set(VALUE.findall(" ".join(texts)))
        assert standing <= self.ever_applied
        assert set(VALUE.findall(" ".join(places))) == standing
        assert places[0].startswith(VISITS_NOTE)

    @invariant()
    def one_live_definition_per_author_and_one_shared(self):
        live = [fact for fact in self.stored().values() if fact.is_live]
        own = [(f.author_id, f.latest.term) for f in live if f.latest.slot and f.latest != f.published]
        shared = [fact.published.term for fact in live if fact.published and fact.published.slot]
        assert max(Counter(own + shared).values(), default=0) <= 1

    def teardown(self):
        """The index agrees with the facts, and the whole history can be undone."""
        hits = self.app.index.find(self.people["admin"], "pilot control club", "insights", limit=50)
        assert sorted(hit.document.text for hit in hits) == self.shared[0]
        for changeset in reversed(self.made):
            self.review.reversal.rollback(self.steward, changeset)
        for id_, fact in self.stored().items():
            if fact.is_live:
                self.app.memory.mine.forget(self.people[self.authors[id_]], id_)
        assert self.given_to_a_bystander() == ([], [VISITS_NOTE, "", ""])


# On a busy machine a full batch outlasts the usual limit.
@pytest.mark.timeout(60 * min(BATCH, HISTORIES))
@pytest.mark.parametrize("first", range(0, HISTORIES, BATCH))
def test_the_rules_hold_in_any_order(request, first, tmp_path, postgres_or_none):
    gym = Gym(request.getfixturevalue("serve"), tmp_path) if first else request.getfixturevalue("gym")
    wanted, tally = min(BATCH, HISTORIES - first), Counter()
    # Shrinking replays whole histories against the store, which takes minutes.
    quick = settings(max_examples=wanted, stateful_step_count=STEPS, phases=[Phase.generate])
    run_state_machine_as_test(seed(first)(lambda: Lifecycle(gym, tally)), settings=quick)
    print(dict(tally))
    assert tally["histories"] >= wanted


def test_a_fact_stays_on_its_page_through_edits_and_rollbacks_elsewhere(gym):
    state = Lifecycle(gym, Counter())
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
