import json

import pytest
from helpers import QUICK, as_options, zb

from zb_perception import ZbError
from zb_perception.io.images import read_photo
from zb_training import ablation
from zb_training.ablation.report import METRICS, as_markdown
from zb_training.fitting import fit
from zb_training.run import Run

GRID = r"""
recipe: lite
seeds: [3, 4]
rows:
  plain:
  ../$\no <edge>$: {loss.edge: 0}
  truth: {results: truth.json}
"""


@pytest.mark.slow
def test_a_stopped_grid_goes_on_and_gives_a_table_and_curves(train_set, val_set, tmp_path, monkeypatch):
    grid, out, real, started = tmp_path / "grid.yaml", tmp_path / "out", fit.train, []
    grid.write_text(GRID)
    (tmp_path / "truth.json").write_bytes(val_set.read_bytes())

    def stop_at_the_third(*arguments):
        started.append(arguments[2])
        if len(started) == 3:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(fit, "train", stop_at_the_third)
    with pytest.raises(KeyboardInterrupt):
        ablation.ablate(str(grid), train_set, val_set, out, overrides=QUICK)
    written = (started[0] / "last.ckpt").stat().st_mtime_ns
    printed = zb("ablate", grid, "--data", train_set, "--test", val_set, "--out", out, *as_options(QUICK)).stdout
    assert (started[0] / "last.ckpt").stat().st_mtime_ns == written
    recipes = [Run.open(path.parent).record.recipe for path in out.glob("runs/*/*/run.json")]
    assert sorted((r.loss.edge, r.schedule.seed) for r in recipes) == [(0, 3), (0, 4), (0.25, 3), (0.25, 4)]
    rows = json.loads((out / "results.json").read_text())["rows"]
    assert [len(row["runs"]) for row in rows] == [2, 2, 1]
    assert rows[2]["runs"][0]["mask_ap"] == 1
    assert printed == (out / "table.md").read_text()
    assert read_photo(out / "losses.png").std() > 10


def test_no_table_is_ever_replaced(val_set, tmp_path, monkeypatch):
    monkeypatch.setattr(ablation, "refuse_leak", lambda *_: None)
    (tmp_path / "truth.json").write_bytes(val_set.read_bytes())

    def tables_after(*rows):
        grid = {"recipe": "lite", "rows": {name: {"results": "truth.json"} for name in rows}}
        (tmp_path / "grid.yaml").write_text(json.dumps(grid))
        ablation.ablate(str(tmp_path / "grid.yaml"), val_set, val_set, tmp_path / "out")
        lines = {path.name: path.read_text().splitlines()[2:] for path in (tmp_path / "out").glob("*.md")}
        return {name: "".join(line[2] for line in own) for name, own in lines.items()}

    assert tables_after("a") == tables_after("a") == {"table.md": "a"}
    assert tables_after("b") == {"table.md": "a", "table-2.md": "b"}
    assert tables_after("a", "b") == {"table.md": "ab", "table-2.md": "b", "table-3.md": "a"}


def test_the_table_gives_the_mean_and_half_the_range():
    runs = [dict.fromkeys(METRICS, value) for value in (0.70, 0.74)]
    row = {"name": "a", "seeds": [0, 1], "parameters": 1980000, "ms_an_image": 25.0, "runs": runs}
    assert "| 0.720 ± 0.020 | 1.98 " in as_markdown([row])


def test_a_fault_in_the_last_row_stops_the_grid_before_it_starts(train_set, val_set, tmp_path):
    (tmp_path / "grid.yaml").write_text("recipe: lite\nrows: {a: {}, b: {loss.egde: 0}}")
    with pytest.raises(ZbError, match="egde"):
        ablation.ablate(str(tmp_path / "grid.yaml"), train_set, val_set, tmp_path / "out")
    assert not (tmp_path / "out").exists()
