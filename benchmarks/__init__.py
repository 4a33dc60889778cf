"""Our heavy steps beside their plain-library versions."""
