"""ICU-Evo with four additions aimed at the failures of Appendix D."""
