"""PlaneSAM: EfficientSAM with a depth branch, and the detector that prompts it."""
