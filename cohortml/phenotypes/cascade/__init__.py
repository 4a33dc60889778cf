"""The models of the CHD paper: a yes-or-no model for each level, applied in turn."""
