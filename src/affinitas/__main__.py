"""`python -m affinitas`."""

from affinitas.cli import main

raise SystemExit(main())
