"""The three networks that the PlaneSeg paper plugs its modules into."""
