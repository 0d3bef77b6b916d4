"""`python -m fullpoint` is the `fullpoint` command."""

from fullpoint.cli import main

main()
