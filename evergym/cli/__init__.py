"""The `evergym` command. Each subcommand is a thin call of a public function."""
