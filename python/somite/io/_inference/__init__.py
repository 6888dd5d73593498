"""Format-independent detection of headers, numbers, column roles and summary rows."""
