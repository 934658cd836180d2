"""Can this language model reason about an ICU patient?

`icubench.api` and `icubench.systems` are public. Every other module is private, and may change.
"""
