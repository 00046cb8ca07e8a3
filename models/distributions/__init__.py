"""Everything that imports PyMC. The exact path never loads this package."""
