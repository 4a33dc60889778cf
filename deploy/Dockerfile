# Untested: this image has never been built. From the checkout's root:
#   docker build -f deploy/Dockerfile -t cohortml .
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home cohortml

WORKDIR /usr/src/cohortml
COPY pyproject.toml README.md deploy/constraints.txt ./
COPY cohortml cohortml
COPY flows flows
COPY sql sql
RUN pip install --no-cache-dir --constraint constraints.txt .

USER cohortml
WORKDIR /project
ENTRYPOINT ["cohortml"]
CMD ["serve"]
