"""The review page of a clinic's project: in this process, or served by the real command."""

import re
import subprocess
import sys
from contextlib import contextmanager

from fastapi.testclient import TestClient

from cohortml import open_project
from cohortml.review.page.address import Address
from cohortml.review.page.app import create_app
from cohortml.review.page.site import Site

# The page must work where Spark cannot start.
WITHOUT_SPARK = (
    "import sys; sys.modules['pyspark'] = None; from cohortml.flows.cli import main; main()"
)
FIELDS = """
[abstraction]
size_mm = { type = "number", title = "Defect size, mm" }
closure = { type = "choice", choices = ["none", "device", "surgery"] }
closed_on = { type = "date" }
surgeon = { type = "text" }
"""


def app_of(clinic, address=None):
    site = Site(clinic.project.state, [clinic.project.phenotype("chd-asd")])
    return create_app(site, address or Address())


@contextmanager
def served(folder, *options):
    """The server's process, and its origin."""
    command = [sys.executable, "-c", WITHOUT_SPARK, "-C", folder, "review", "serve"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*command, "--port", "0", *options], **output) as process:
        try:
            yield process, re.search(r"https?://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


class Visitor:
    """A reviewer who has followed their link, and sends what the page's script would."""

    def __init__(self, clinic, client, name, role="reviewer"):
        self.client = client
        self.link = open_project(clinic.folder).invite_reviewer(name, role)
        self.client.get(self.link[self.link.index("/join/") :], follow_redirects=False)

    @classmethod
    def of(cls, clinic, app, name, role="reviewer"):
        return cls(clinic, TestClient(app, base_url=Address().origin), name, role)

    def open(self, path="/"):
        """The chart's id, or None if none is waiting."""
        self.html = self.client.get(path).text
        self.form = dict(re.findall(r'"hidden" name="(\w+)" value="(\w*)"', self.html))
        found = re.search(r'data-chart="/charts/([^"]+)"', self.html)
        self.chart = found and found[1]
        return self.chart

    def post(self, action, headers=None, **form):
        path = f"/charts/{self.chart}/{action}"
        return self.client.post(path, data=self.form | form, headers=headers)

    def answer(self, label, **form):
        return self.post("answer", label=label, **form).status_code
