"""How PlaneSAM's paper makes the masks that it pretrains on."""

TEACHER = "facebook/sam-vit-huge"
GRID_POINTS = 32  # SAM's prompts along a side
