"""Assembles retrieval."""

from dataclasses import dataclass

from tacit.core import Core
from tacit.index.index import INDEX_UPDATED, Index
from tacit.pages.pages import Pages
from tacit.retrieval.linked_passages import LinkedPassages
from tacit.retrieval.linker import Linker
from tacit.retrieval.links import Links
from tacit.retrieval.picker import Picker


@dataclass(frozen=True)
class RetrievalServices:
    picker: Picker
    linked: LinkedPassages


def build_retrieval(core: Core, index: Index, pages: Pages) -> RetrievalServices:
    core.jobs.subscribe(INDEX_UPDATED, "links", Linker(core.store, index).catch_up)
    picker = Picker(core.store, index.reader, pages, Links(core.store))
    return RetrievalServices(picker, LinkedPassages(picker, core.audit))
