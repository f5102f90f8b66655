"""A link in a data folder is as barred as the file that it leads to."""

import glob
from dataclasses import dataclass, field, replace
from pathlib import Path

from tacit.access.caller import Caller
from tacit.connectors.embedded.folder import LOOSE_FILES_SCHEMA, DataFolder, Listing
from tacit.references import TableName, plain_name
from tacit.textfile import path_text


@dataclass
class LinkedTables:
    folder: DataFolder
    _last: tuple[Listing, dict[TableName, set[TableName]]] | None = field(default=None, init=False)

    def restrict(self, caller: Caller) -> Caller:
        """The caller, also barred from each table that reads a barred table's file through a link."""
        if not caller.bound_to_tables:
            return caller
        barred = [name for name, real in self.targets().items() if not all(caller.allows_table(*each) for each in real)]
        if not barred:
            return caller
        rule = caller.rules.tables
        tables = rule.model_copy(update={"deny": [*rule.deny, *(glob.escape(str(name)) for name in barred)]})
        return replace(caller, rules=caller.rules.model_copy(update={"tables": tables}))

    def targets(self) -> dict[TableName, set[TableName]]:
        """For each table with a link among its files, the tables that those files really belong to."""
        listing, last = self.folder.listing(), self._last
        if last is None or last[0] is not listing:
            last = self._last = listing, self._real_tables(listing)
        return last[1]

    def _real_tables(self, listing: Listing) -> dict[TableName, set[TableName]]:
        sources = [source for tables in listing.values() for source in tables.values()]
        owners: dict[Path, set[TableName]] = {}
        for source in sources:
            for file in source.files:
                owners.setdefault(file, set()).add(source.name)
        real: dict[TableName, set[TableName]] = {}
        for file, names in owners.items():
            if (target := file.resolve()) != file:
                for name in names:
                    real.setdefault(name, set()).update(owners.get(target) or [self._as_if_served(target)])
        return real

    def _as_if_served(self, file: Path) -> TableName:
        """The name that a file which is no table, such as `hr/pay.bak`, would have as one."""
        *folders, name = map(path_text, file.parts[len(self.folder.root.parts) :] or (file.name,))
        table = plain_name("_".join([*folders[1:], name.partition(".")[0]]))
        return TableName(self.folder.catalog, plain_name(folders[0]) if folders else LOOSE_FILES_SCHEMA, table)
