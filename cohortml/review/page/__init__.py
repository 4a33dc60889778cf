"""The review page: a small web server over the review store. It needs no Spark."""
