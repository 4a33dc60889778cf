"""A definition's file as one table, with what it extends merged in and its code lists read."""

from datetime import date
from pathlib import Path
from typing import Any

from cohortml.config.strict import Section, read_text, suggestion, toml_table, validated
from cohortml.phenotypes.code_files import read_code_list
from cohortml.phenotypes.criteria import SUBJECTS, Criterion
from cohortml.runtime.errors import SettingsError

SHIPPED = Path(__file__).with_name("shipped")
Table = dict[str, Any]


class _CodeFile(Section):
    file: str
    system: str | None = None
    # The folder of OMOP's vocabulary tables.
    vocabulary: str | None = None
    excluding: tuple[str, ...] = ()
    valid_from: date | None = None
    valid_until: date | None = None


def phenotype_files(project_dir: Path | None = None) -> dict[str, Path]:
    """Every definition by name. A project's own takes the place of a shipped one."""
    return _files_in(SHIPPED, project_dir / "phenotypes") if project_dir else _files_in(SHIPPED)


def _files_in(*folders: Path) -> dict[str, Path]:
    return {path.stem: path for folder in folders for path in sorted(folder.glob("[!.]*.toml"))}


def definition_table(path: Path, source: Path | None, seen: tuple[Path, ...] = ()) -> Table:
    """`source` is the project's source folder, which may hold OMOP's vocabulary."""
    table = toml_table(read_text(path), str(path))
    if isinstance(sets := table.get("code_sets"), dict):
        for name, parts in sets.items():
            if isinstance(parts, list):
                where = f"{path}, code_sets.{name}"
                sets[name] = [one for part in parts for one in _read(part, path, source, where)]
    if (base := table.pop("extends", None)) is None:
        return table
    # A file with a shipped name can extend the definition whose place it takes.
    files = _files_in(SHIPPED) if base == path.stem else _files_in(SHIPPED, path.parent)
    if str(base) not in files:
        raise SettingsError(
            f"{path}, extends: no phenotype '{base}': {suggestion(str(base), files)}"
        )
    if files[base] in (*seen, path):
        raise SettingsError(f"{path}, extends: '{base}' extends this definition in turn.")
    inherited = definition_table(files[base], source, (*seen, path))
    return _merged(_inheritable(inherited, table) | {"name": path.stem}, table)


def _inheritable(base: Table, own: Table) -> Table:
    """Without what `own` would make wrong: test patients, a criterion's limits, other classes'."""
    dropped = {"tests"}
    if own.get("classes", base.get("classes")) != base.get("classes"):
        dropped |= {"levels", "meanings", "precedence"}
    kept = {key: value for key, value in base.items() if key not in dropped}
    given, candidates = own.get("candidates"), base.get("candidates")
    if isinstance(given, dict) and isinstance(candidates, dict) and given.keys() & set(SUBJECTS):
        replaced = Criterion.model_fields.keys() - {"none"}
        kept["candidates"] = {key: candidates[key] for key in candidates if key not in replaced}
    return kept


def _merged(base: Any, own: Any) -> Any:
    """Tables are merged key by key. Anything else, a list included, is replaced whole."""
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    return base | {key: _merged(base.get(key), value) for key, value in own.items()}


def _read(part: Any, definition: Path, source: Path | None, where: str) -> list[Any]:
    """The codes themselves take a file's place, so that the hash and a stored model hold them."""
    if not isinstance(part, dict) or "file" not in part:
        return [part]
    given = validated(part, _CodeFile, where)

    def located(name: str) -> Path:
        places = [folder / Path(name).expanduser() for folder in definition.parents[:2]]
        if not (found := [place for place in places if place.exists()]):
            raise SettingsError(f"there is no {name}. Put it in {definition.parent}.")
        return found[0]

    try:
        vocabulary = located(given.vocabulary) if given.vocabulary else source
        by_system = read_code_list(located(given.file), given.system, vocabulary)
        if given.excluding and len(by_system) > 1:
            raise SettingsError("`excluding` needs a file of one system. Remove the rows instead.")
    except SettingsError as error:
        raise SettingsError(f"{where}: {error}") from None
    limits = given.model_dump(include={"excluding", "valid_from", "valid_until"})
    return [{"system": system, "codes": codes} | limits for system, codes in by_system.items()]
