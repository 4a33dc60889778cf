from inspect import signature

import pytest

from cohortml.flows import deployments, modelling, portability, surveillance


@pytest.mark.parametrize(
    ("flow", "body"),
    [
        (deployments.surveillance, surveillance.surveil),
        (deployments.train, modelling.train),
        (deployments.evaluate, modelling.evaluate),
        (deployments.portability, portability.assess_portability),
    ],
)
def test_a_deployment_takes_its_commands_arguments(flow, body):
    def arguments(function):
        return [(name, each.default) for name, each in signature(function).parameters.items()]

    assert arguments(flow.fn) == arguments(body)
