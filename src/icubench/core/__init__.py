"""What every stage shares: errors, manifests, atomic writes, input tables and statistics."""
