"""File formats: atomic writes, arrays in safetensors, JSON, and TOML configs."""
