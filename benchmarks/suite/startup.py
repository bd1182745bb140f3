"""Whole new processes."""

import fastopt as fo

from .problems import SMALL_BOOTSTRAP, himmelblau


class Startup:
    repeat = 3

    def setup_cache(self):
        exec(SMALL_BOOTSTRAP)
        fo.multistart(himmelblau, starts=[[0, 0]])

    def timeraw_import(self):
        return "import fastopt"

    def timeraw_bootstrap_with_a_warm_cache(self):
        return SMALL_BOOTSTRAP

    def timeraw_bootstrap_with_an_empty_cache(self):
        setup = (
            "import os, tempfile; empty = tempfile.TemporaryDirectory(); os.environ['FASTOPT_CACHE_DIR'] = empty.name"
        )
        return SMALL_BOOTSTRAP, setup

    def timeraw_new_objective(self):
        search = "fo.multistart(lambda x: (x[0] - {}) ** 2, starts=[[0]])"
        return search.format(2), "import fastopt as fo; " + search.format(1)
