"""Files: atomic writes, arrays in safetensors, and TOML configs."""
