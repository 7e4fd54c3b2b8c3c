"""Runs the `evergym` command, for `python -m evergym`."""

from evergym.cli.main import main

raise SystemExit(main())
