"""The clinicians' web app. Its results leave it as files."""
