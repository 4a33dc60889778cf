import tomlkit


def test_the_release_from_before_names_is_kept_when_the_next_is_made(released):
    counts = released.query("select * from release.case_counts")
    files = {path.name: path.read_bytes() for path in (released.folder / "release").iterdir()}
    # The project's own definition, which no upgrade changes, needs no new run.
    settings = released.folder / "cohortml.toml"
    source = tomlkit.parse(settings.read_text())["source"]
    settings.write_text(tomlkit.dumps({"phenotypes": ["seizures"], "source": source}))
    released.release("next")
    old, new = released.query("select release_name from releases order by 1")["release_name"]
    kept = released.query(
        "select * from release_history.case_counts where release_name = $1", [old]
    )
    assert new == "next" and sorted(kept["candidates"]) == sorted(counts["candidates"])
    folder = released.folder / "releases" / old
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == files
