"""Fill fastopt's compile cache ahead of time."""

import argparse

from ._precompile import precompile

parser = argparse.ArgumentParser("python -m fastopt", description=__doc__)
parser.add_argument("command", choices=["precompile"])
parser.add_argument(
    "parts", nargs="*", metavar="part", help="likelihood, optimize, linear or surrogates; by default, all"
)
parser.add_argument("--shared", action="store_true", help="let every user read it; they use it if root owns it")
arguments = parser.parse_args()
try:
    print(precompile(*arguments.parts, shared=arguments.shared))
except (OSError, ValueError) as error:
    parser.error(str(error))
