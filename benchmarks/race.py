"""Race fastopt against its peers, side by side: ``python -m benchmarks.race [name ...]``."""

import argparse
import importlib
import warnings

RACES = (
    "wide",
    "bootstrap",
    "models",
    "searches",
    "grids",
    "families",
    "coverage",
    "thresholds",
    "multistart",
    "solvers",
    "curves",
    "global_search",
    "niching",
    "extremes",
    "linear_models",
    "surrogates",
    "scaling",
    "cluster",
    "gpu",
    "startup",
    "lasso",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(RACES)}; by default, all but gpu")
    warnings.simplefilter("ignore")  # Peers complain a great deal; their accuracy is measured instead.
    for name in parser.parse_args().names or [name for name in RACES if name != "gpu"]:
        race = importlib.import_module(f"benchmarks.races.{name}")
        print(f"\n## {name}\n\n{race.__doc__}")
        race.run()
