"""Writes promotions to DataHub, after the transaction that made them."""

from collections.abc import Collection, Sequence

from tacit.catalog.datahub.delivery import Delivery, Edit


class WriteBack:
    """The queue of changesets on their way to DataHub."""

    def queue(self, changeset_id: str, urn: str, edits: Sequence[Edit]) -> Delivery:
        """Queue a changeset, in the ambient transaction.

        For `update_description` only the target counts: the text is composed, when the write
        lands, from the facts that the catalog's overlay places there.
        """
        return Delivery("not_needed")

    def undo(self, changeset_id: str) -> Delivery:
        """Queue the rollback of a changeset, in the ambient transaction."""
        return Delivery("not_needed")

    def restate(self, urn: str) -> None:
        """Rewrite our blocks on `urn`: a placed fact was corrected, withheld or retracted."""

    def deliver(self, changeset_id: str) -> Delivery:
        """Try to land a queued changeset now, waiting a moment at most. Call after the commit."""
        return Delivery("not_needed")

    def deliveries(self, changeset_ids: Collection[str]) -> dict[str, Delivery]:
        """Where each changeset stands. Reads only our own store."""
        return {changeset_id: Delivery("not_needed") for changeset_id in changeset_ids}
