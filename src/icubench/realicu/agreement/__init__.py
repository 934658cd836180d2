"""How far label sets agree (the paper's Table 1), and what they agree on (Table 11)."""
