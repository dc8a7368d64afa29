"""What every layer uses: limits, records, safe writing and compiling."""
