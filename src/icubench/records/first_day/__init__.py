"""What was known of each ICU stay by hour 24, as named and typed features."""

from icubench.records.first_day.conventions import Conventions
from icubench.records.first_day.describe import describe_features
from icubench.records.first_day.extract import first_day_features
from icubench.records.first_day.features import Feature, catalogue

__all__ = ["Conventions", "Feature", "catalogue", "describe_features", "first_day_features"]
