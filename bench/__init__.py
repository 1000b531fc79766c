"""Times minihop beside the tools that a user would pick instead. Run `python -m bench --help`."""
