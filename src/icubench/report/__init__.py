"""Scored runs as tables, figures and case views, in one HTML file that works offline."""
