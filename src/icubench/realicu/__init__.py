"""RealICU (arXiv 2605.13542): reassess an ICU patient every 30 minutes, scored in hindsight."""
