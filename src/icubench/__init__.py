"""Can this language model reason about an ICU patient? The public interface is `icubench.api`."""
