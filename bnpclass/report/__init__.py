"""The HTML report, and the summary that a fit shows of itself."""
