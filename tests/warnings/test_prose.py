"""Units, cutoffs and deprecations, as people write them in a catalog."""

from datetime import date

import pytest

from tacit.catalog.model.mentions import says_deprecated
from tacit.catalog.model.types import Column, Table
from tacit.catalog.model.units import units_of, with_units
from tacit.checks.beyond_coverage import stated_cutoff


@pytest.mark.parametrize(
    ("name", "note", "about_table", "unit"),
    [
        ("fee", "Fee in USD cents. Divide by 100 for dollars.", "", "cents"),
        ("fee", "Price in EUR, stored as integer cents", "", "cents"),
        ("fee", "In dollars, not cents.", "", "dollars"),
        ("fee", "Dollars, converted from cents and rounded to the nearest cent", "", "dollars"),
        ("fee", "In dollars and cents", "", "dollars"),
        ("fee", "In minor units (EUR).", "", "minor units"),
        ("fee_minor", "", "", "minor units"),
        ("fee", "For minor repairs.", "", None),
        ("fee", "Ten per cent of the price", "", None),
        ("wait", "In seconds (multiply by 1000 for milliseconds)", "", "seconds"),
        ("wait", "Recomputed every 24 hours", "", None),
        ("waitMs", "", "", "milliseconds"),
        ("spread", "Over the base rate, in bps", "", "basis points"),
        ("tip", "", "Money columns (tip, toll) are in pence; divide by 100 for GBP.", "pence"),
        ("total", "", "All amounts are in cents.", "cents"),
        ("seats", "", "All amounts are in cents.", None),
        ("coffees", "", "All amounts are in cents.", None),
        ("quantity", "", "Each row has a quantity and a price in cents.", None),
        ("gross", "", "Kilos and gross dollars by day.", None),
        ("price_id", "", "All amounts are in cents.", None),
        ("total", "In dollars.", "All amounts are in cents.", "dollars"),
    ],
)
def test_a_unit_is_read_from_what_the_catalog_says(name, note, about_table, unit):
    table = Table("urn", "a.b.c", description=about_table, columns=(Column(name, "bigint", note),))

    assert [found.unit.name for found in units_of(with_units(table)).values()] == ([unit] if unit else [])


@pytest.mark.parametrize(
    ("description", "cutoff"),
    [
        ("Holds data only through 2024-02-10.", date(2024, 2, 10)),
        ("Loaded up to February 2024", date(2024, 2, 29)),
        ("No new rows since March 3, 2023.", date(2023, 3, 3)),
        ("Frozen as of **2022-12**.", date(2022, 12, 31)),
        ("Rows go back to 2019-01-01 and arrive hourly.", None),
        ("Discounts were recorded by hand until 2021-05-01.", None),
        ("Updated through 2024-13-45.", None),
    ],
)
def test_a_cutoff_is_read_from_a_description(description, cutoff):
    assert stated_cutoff(description) == cutoff


@pytest.mark.parametrize(
    ("description", "deprecated"),
    [
        ("[Deprecated] Old fines.", True),
        ("Deprecated since May.", True),
        ("Old fines. This table is deprecated, use loans.", True),
        ("Deprecated titles and what replaced them.", False),
        ("Replaces the deprecated loans_2019.", False),
    ],
)
def test_a_deprecation_is_read_from_a_description(description, deprecated):
    assert says_deprecated(description) == deprecated
