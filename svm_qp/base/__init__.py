"""What every layer stands on: input checks, errors, threads, compilation, limits and tables."""
