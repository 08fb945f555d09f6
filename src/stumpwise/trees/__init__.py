"""Decision trees on binned columns: binning, histograms, split search and growing."""
