"""How much the tests that sample draw: all of it with TACIT_TEST_THOROUGH set, as in CI, and otherwise a part."""

import os

THOROUGH = bool(os.environ.get("TACIT_TEST_THOROUGH"))


def examples(thorough):
    return thorough if THOROUGH else thorough // 4
