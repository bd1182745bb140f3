"""Penalised regression paths.

One solver minimises ``loss(Z b) + sum over groups of (alpha l1 |b| + alpha l2 |b|^2 / 2)``, where Z has
standardised columns, the members of a group are adjacent, and the Lasso has groups of one.
"""
