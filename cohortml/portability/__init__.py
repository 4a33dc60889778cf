"""Will a model work at another hospital? Train at some sites, and test at the others."""
