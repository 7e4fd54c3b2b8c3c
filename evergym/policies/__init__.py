"""Networks, their one compiled forward pass, and policy files."""
