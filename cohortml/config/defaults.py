"""What a project has unless it says otherwise."""

PHENOTYPES = ("chd-asd",)
