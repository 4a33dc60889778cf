from inspect import signature

import pytest

from cohortml import Project
from cohortml.flows.deployments import FLOWS


@pytest.mark.parametrize("job", FLOWS)
def test_a_deployment_takes_the_arguments_of_the_projects_method(job):
    def arguments(function):
        return [(name, each.default) for name, each in signature(function).parameters.items()][1:]

    assert arguments(FLOWS[job].fn) == arguments(getattr(Project, job))
