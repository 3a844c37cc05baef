"""Evidence of faults, and the incidents that it starts."""
