"""The one bootstrap. A model supplies a ``Scheme``, and gets ``Replicates`` with four kinds of interval."""
