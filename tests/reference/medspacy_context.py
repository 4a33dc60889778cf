"""medspaCy's default pipeline on given terms. It runs as a script, in an environment of its own."""

import json
import os
import subprocess
import sys
import time

INTERPRETER = "COHORTML_MEDSPACY_PYTHON"
ADVICE = f"medspaCy skipped: install it in its own environment and name its Python in {INTERPRETER}"


def run_medspacy(concepts, texts):
    """Seconds taken, and (note, start, end, status) for each mention. None without medspaCy."""
    from cohortml.text.mentions.terms import SKIP, spell_out

    if INTERPRETER not in os.environ:
        print(ADVICE, file=sys.stderr)
        return None
    patterns = [pattern for concept in concepts for pattern in concept.terms + concept.ambiguous]
    phrases = [
        phrase for pattern in patterns for phrase in spell_out(pattern) if SKIP not in phrase
    ]
    request = json.dumps({"phrases": phrases + [f"{p}s" for p in phrases], "texts": texts})
    command = [os.environ[INTERPRETER], "-I", __file__]
    answer = subprocess.run(command, input=request, capture_output=True, text=True, check=True)
    return json.loads(answer.stdout)


def _status(entity):
    flags = entity._
    if flags.is_family:
        return "SOMEONE_ELSE"
    if flags.is_negated:
        return "NEGATED"
    return "UNCERTAIN" if flags.is_uncertain or flags.is_hypothetical else "AFFIRMED"


def _serve(phrases, texts):
    import medspacy
    from loguru import logger
    from medspacy.ner import TargetRule

    logger.remove()  # its sentence splitter logs every token, which would be most of its time
    nlp = medspacy.load()
    nlp.get_pipe("medspacy_target_matcher").add([TargetRule(p, "TERM") for p in phrases])
    started = time.perf_counter()
    mentions = [
        (note, entity.start_char, entity.end_char, _status(entity))
        for note, document in enumerate(nlp.pipe(texts))
        for entity in document.ents
    ]
    return time.perf_counter() - started, mentions


if __name__ == "__main__":
    json.dump(_serve(**json.load(sys.stdin)), sys.stdout)
