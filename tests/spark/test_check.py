"""`npr-spark check`, on the tests' own session."""

import re

import pytest

from benchmarks.servers import free_port
from npr_spark.cli import check, display


@pytest.fixture
def checked(spark, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(check, "start_spark", lambda _: spark)
    monkeypatch.setattr(display, "show_progress", lambda: None)
    monkeypatch.setattr(display.console, "width", 200)
    for name, value in check.IMPATIENT.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "likes.csv").write_text("user_id,item_id\n007,a\n007,b\nann,c\n")
    (tmp_path / "items.csv").write_text('item_id,tags\na,"x;[red]"\nb,z\n')
    (tmp_path / "users.csv").write_text("user_id,email\n007,bond@example.com\n")
    (tmp_path / "others.csv").write_text("item_id\n1\n")
    (config := tmp_path / "c.yaml").write_text("{warehouse: w, sources: {likes: likes.csv}}")

    def run(*overrides):
        return check.check_all(config, overrides), capsys.readouterr().out

    return run


def test_it_shows_the_machine_the_parsed_rows_and_the_ids_that_join(checked, tmp_path):
    code, shown = checked(
        "sources.items=items.csv", "sources.items.missing_items=hide", "sources.users=users.csv"
    )
    assert code == 0
    passed = re.findall(r"^ok +(\w+)", shown, re.MULTILINE)
    assert passed == ["reader", "GPU", "MLflow", "Java", "Delta", "executors"]
    assert re.search(r"007 +a", shown)
    assert "[x, [red]]" in shown
    assert "bond@" not in shown
    assert re.search(r"item_id +likes +items +2 of 3 +c", shown)
    assert {path.name for path in (tmp_path / "w").iterdir()} == {"_identity", "_mlflow"}


def test_it_goes_on_past_each_fault_and_says_how_to_mend_it(checked):
    server = f"http://me:hush@127.0.0.1:{free_port()}"
    code, shown = checked(
        "sources.items=others.csv", "sources.users=gone.csv", "train.device=cuda:9",
        f"mlflow.tracking_uri={server}",
    )  # fmt: skip
    faults = dict(re.findall(r"^FAULT (\w+) +(.*)", shown, re.MULTILINE))
    assert (code, list(faults)) == (2, ["config", "GPU", "MLflow", "ids"])
    assert "train.device" in faults["GPU"]
    assert "Start the server" in faults["MLflow"]
    assert "such ids as 'a' and '1'" in faults["ids"]
    assert "hush" not in shown


def test_it_refuses_items_that_lack_many_of_the_liked(checked):
    code, shown = checked("sources.items=items.csv")
    assert code == 3
    assert re.search(r"FAULT ids +items\.csv lacks 1 of the 3 liked items", shown)


def test_with_no_java_it_says_what_to_install(checked, monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    code, shown = checked()
    assert code == 1
    assert re.search(r"FAULT Java .*Install JDK 17", shown)
