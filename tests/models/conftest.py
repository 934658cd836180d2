from support.model_fixtures import quick_and_keyless  # noqa: F401
