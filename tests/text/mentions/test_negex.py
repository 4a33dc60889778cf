import pandas as pd

from tests.text.mentions.corpora import negex_figures


def test_real_reports_that_a_physician_labelled(public_data):
    figures = negex_figures(pd.read_csv(public_data / "negex" / "mentions.csv.gz"))
    assert figures["negation F1"] >= 0.975
    assert figures["hypotheticals not affirmed"] >= 0.8
