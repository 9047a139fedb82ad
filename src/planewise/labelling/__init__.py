"""Making training sets from unlabelled frames."""
