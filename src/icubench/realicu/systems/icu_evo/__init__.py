"""ICU-Evo (Section 4 and Algorithm 2): five memories, kept up by three agents."""
