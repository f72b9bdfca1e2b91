import pytest
import torch
from helpers import ROOT, zb_json

from zb_perception import ZbError
from zb_perception.io.yaml_text import parse_overrides
from zb_training.ablation.grid import load_grid
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.recipe import Recipe, load_recipe, shipped


def millions(recipe):
    with torch.device("meta"):
        return MaskRcnn(recipe, classes=1).parameter_count / 1e6


def test_parameter_counts_are_the_cluster_papers():
    counts = {row.name: millions(row.recipes[0]) for row in load_grid("cluster-table1", (), {})}
    assert counts == pytest.approx({"ResNet-50": 43.97, "Swin-T": 47.37, "ConvNeXt-T": 47.67}, rel=0.01)
    assert 50 < millions(load_recipe("cluster-swin")) < 52.5


def test_lite_is_about_two_million_parameters():
    info = zb_json("info", "lite")
    assert (round(info["parameters"] / 1e6), info["input_size"]) == (2, [384, 640])


@pytest.mark.parametrize("name", shipped("ablations"))
def test_the_rows_of_a_shipped_grid_all_differ(name):
    recipes = [row.recipes[0].model_dump_json(exclude={"name"}) for row in load_grid(name, (), {})]
    assert len(set(recipes)) == len(recipes) > 1


def test_the_last_row_of_the_pruning_grid_is_the_papers_model():
    assert load_grid("pruning", (), {})[-1].recipes[0] == load_recipe("branch-resnext")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_file_extends_a_recipe(tmp_path, encoding):
    path = tmp_path / "花椒.yaml"
    path.write_bytes("# 我的\r\nextends: lite\r\nschedule:\r\n  learning_rate: 1e-3\r\n".encode(encoding))
    assert load_recipe(path) == load_recipe("lite", {"name": "花椒", "schedule.learning_rate": 0.001})


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("loss.egde=1", "loss.egde"),
        ("input_size=[100,640]", "multiple of 32"),
        ("box_head.levels=[2,3]", "equal fpn.channels"),
        ("rpn.candidates=9999", "3840"),
        ("loss.edge", "expected section.key=value"),
        ("loss.edge=!!python/object/apply:os.getpid []", "not valid YAML"),
        ("loss.edge=[&a [1], *a]", "aliases"),
    ],
)
def test_faults_are_named(override, cause):
    with pytest.raises(ZbError, match=cause):
        load_recipe("lite", parse_overrides([override]))


def test_a_section_in_braces_changes_only_the_keys_that_it_names():
    braces = load_recipe("lite", parse_overrides(["schedule={steps: 7}"]))
    assert braces == load_recipe("lite", {"schedule.steps": 7})


def test_a_key_in_both_spellings_is_refused(tmp_path):
    (path := tmp_path / "own.yaml").write_text("extends: lite\nschedule.steps: 5\nschedule: {steps: 7}\n")
    with pytest.raises(ZbError, match="steps is given twice"):
        load_recipe(path)


def test_asking_for_steps_sets_aside_the_recipes_epochs():
    assert load_recipe("baseline").schedule.epochs == 150
    assert load_recipe("baseline", {"schedule.steps": 2}).schedule.epochs is None


def test_the_reference_lists_every_key_with_its_description():
    page = (ROOT / "docs" / "recipes.md").read_text()
    for name, field in Recipe.model_fields.items():
        section = getattr(field.annotation, "model_fields", None)
        for key, leaf in ({f"{name}.{k}": v for k, v in section.items()} if section else {name: field}).items():
            assert any(f"`{key}`" in line and leaf.description in line for line in page.splitlines()), key
