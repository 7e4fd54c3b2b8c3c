from evergym.cli.main import main

raise SystemExit(main())
