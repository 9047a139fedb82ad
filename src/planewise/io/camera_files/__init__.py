"""Camera files, in the formats of the tools that write them."""
