import graphlib
import re
from pathlib import Path

import cohortml.sources


def test_imports_within_sources_go_one_way():
    imports = {
        path.stem: re.findall(r"from cohortml\.sources\.(\w+) import", path.read_text())
        for path in Path(cohortml.sources.__file__).parent.glob("*.py")
    }
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("through_spark") < order.index("landing")
