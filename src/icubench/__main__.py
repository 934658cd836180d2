from icubench.cli import main

raise SystemExit(main())
