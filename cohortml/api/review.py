"""The Python API's methods for chart review."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cohortml.config.project import Project as ProjectConfig
from cohortml.review.page.address import HOST, PORT, Address
from cohortml.runtime.redaction import redacting

if TYPE_CHECKING:
    import pandas as pd

    from cohortml.pipeline.jobs.answers import Progress
    from cohortml.pipeline.jobs.review import Draw, Plan
    from cohortml.review.importing import Imported


class ReviewMethods(ABC):
    @property
    @abstractmethod
    def config(self) -> ProjectConfig: ...

    @redacting
    def plan_review(
        self, name: str, charts: int, where: Sequence[str] | str = (), refresh: bool = False
    ) -> "Plan":
        """The 95% margins that a draw of this size, and of a few others, would buy.

        >>> project.plan_review("chd-asd", 200).margins[200]["asd"]  # doctest: +SKIP
        """
        from cohortml.pipeline.jobs.review import plan

        return plan(self.config, name, charts, _conditions(where), refresh)

    @redacting
    def draw_review(
        self,
        name: str,
        charts: int,
        where: Sequence[str] | str = (),
        targeted: bool = False,
        double: float = 0.0,
        seed: int = 0,
        refresh: bool = False,
    ) -> "Draw":
        """Draw a probability sample of charts, and write its worksheet and packet.

        `where` limits it to a subgroup. A share `double` is read twice. A `targeted` draw takes
        the model's closest calls, which train it and give no estimate.

        >>> drawn = project.draw_review("chd-asd", 50, where="year=2020-2024")  # doctest: +SKIP
        """
        from cohortml.pipeline.jobs.review import draw

        return draw(self.config, name, charts, _conditions(where), targeted, double, seed, refresh)

    @redacting
    def import_reviews(self, file: Path | str, reviewer: str = "") -> "Imported":
        """Take back a worksheet's answers, all or none. `reviewer` names rows that name nobody.

        >>> project.import_reviews(drawn.files[0], "Ana").rows["new"]  # doctest: +SKIP
        """
        from cohortml.pipeline.jobs.answers import import_answers

        return import_answers(self.config, Path(file), reviewer)

    @redacting
    def review_status(self, name: str) -> "Progress":
        """Progress and agreement. It writes the worksheets for second readings and adjudication.

        >>> project.review_status("chd-asd").status.disputed
        {}
        """
        from cohortml.pipeline.jobs.answers import progress

        return progress(self.config, name)

    @redacting
    def reprint_review(self, sample_id: str) -> list[Path]:
        """Write those of a sample's worksheets and packets that are missing.

        >>> project.reprint_review(drawn.sample_id)  # doctest: +SKIP
        """
        from cohortml.pipeline.jobs.review import reprint

        return reprint(self.config, sample_id)

    @redacting
    def invite_reviewer(
        self, who: str, role: str = "reviewer", days: float = 30, url: str | None = None
    ) -> str:
        """A private link to the review page, for a `reviewer`, `adjudicator` or `coordinator`.

        `url` is the page's address. By default, it is where the page was last served.

        >>> project.invite_reviewer("Ana").startswith("http://127.0.0.1:8765/join/")
        True
        """
        from cohortml.pipeline.jobs.review_page import invite

        return invite(self.config, who, role, days, url)

    @redacting
    def revoke_reviewer(self, who: str) -> None:
        """End a reviewer's link at once. Their answers stay.

        >>> link = project.invite_reviewer("Ana")
        >>> project.revoke_reviewer("Ana")
        """
        from cohortml.pipeline.jobs.review_page import revoke

        revoke(self.config, who)

    @redacting
    def serve_review(
        self,
        port: int = PORT,
        host: str = HOST,
        url: str | None = None,
        certificate: Path | str | None = None,
        key: Path | str | None = None,
        behind_proxy: bool = False,
        on_ready: Callable[[str], None] = print,
    ) -> None:
        """Serve the review page until it is interrupted. `on_ready` is given its address.

        Any `host` but loopback needs a TLS `certificate`, or a proxy that serves `url` over TLS.

        >>> project.serve_review(port=8765)  # doctest: +SKIP
        """
        from cohortml.pipeline.jobs.review_page import serve

        certificate, key = (Path(file) if file else None for file in (certificate, key))
        serve(self.config, Address(host, port, url, certificate, key, behind_proxy), on_ready)

    @redacting
    def review_audit(self) -> "pd.DataFrame":
        """The audit trail: who opened which chart in the review page, and when.

        >>> project.review_audit().columns.tolist()
        ['opened_at', 'reviewer', 'chart', 'patient_id', 'reading']
        """
        from cohortml.pipeline.jobs.review_page import audit_trail

        return audit_trail(self.config).to_pandas()


def _conditions(where: Sequence[str] | str) -> Sequence[str]:
    return [where] if isinstance(where, str) else where
