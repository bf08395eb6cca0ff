"""WebShop's files, pages, splits and reward."""

import json
import random

import pytest
from conftest import call, refusal, results, run, shared


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SNAFFLE_CACHE", str(tmp_path / "cache"))


def product(asin, name, pricing="$9.50", **more):
    fields = {"full_description": "Plain.", "small_description": "Light.", "category": "garden", "query": "pots"}
    return {"asin": asin, "name": name, "pricing": pricing, "product_category": "Garden › Pots", **fields, **more}


def shop(folder, products, wishes):
    """The files as the makers lay them out."""
    (folder / "data").mkdir()
    (folder / "web_agent_site/engine").mkdir(parents=True)
    (folder / "web_agent_site/engine/normalize.py").write_text("COLOR_SET = [\n    'blue', 'red',\n]\nSIZES = ['big']")
    labels = {one["asin"]: {"attributes": one.get("labels", [])} for one in products}
    for name, content in {"items_shuffle": products, "items_ins_v2": labels, "items_human_ins": wishes}.items():
        (folder / f"data/{name}.json").write_text("\ufeff" + json.dumps(content))
    return ["--env", "webshop", "--data", folder]


def wish(attributes, options=()):
    return {"instruction": "a clay pot.", "instruction_attributes": attributes, "instruction_options": options}


def test_the_target_purchase_scores_1_and_idling_0(tmp_path):
    env = ["--env", "webshop", "--data", shared("webshop"), "--split", "all"]
    summary = run(*env, "--model", "reference", cwd=tmp_path)
    assert summary["successes"] == summary["episodes"] == 428 and "not comparable" in summary["notes"][0]
    assert run(*env, "--model", "idle", "--limit", 5, cwd=tmp_path)["mean_reward"] == 0


@pytest.mark.parametrize(
    ("clicks", "reward"),
    [
        (["POT1", "navy blue"], 1),
        (["pot1", "red | tan"], 2 / 3),
        (["pot1", "navy blue", "features", "< prev", "not there"], 1),
        (["pot2"], 1 / 3),
        (["hat"], 0),
    ],
)
def test_a_purchase_earns_its_share_of_the_goal(upstream, tmp_path, clicks, reward):
    colours = {"Color": [{"value": "Navy Blue "}, {"value": "Red/Tan"}], "Size": None}
    products = [
        product("POT1", "Clay Pot", customization_options=colours, labels=["frost proof"]),
        product("POT2", "Clay Pot, Large", "$1,200.00 - $1,300.00", labels=["frostproof"]),
        product("HAT", "Straw Hat", "", labels=["frost proof"]),
    ]
    env = shop(tmp_path, products, {"POT1": [wish(["frost proof"], ["light blue"])]})
    upstream.script = [call("search_action", {"keywords": 'pots "OR" hat*'})]
    upstream.script += [call("click_action", {"value": value}) for value in [*clicks, "Buy Now"]]
    summary = run(*env, "--split", "all", "--model", f"m@{upstream.url}", cwd=tmp_path)
    assert summary["mean_reward"] == pytest.approx(reward)
    page = results(upstream.requests[-1])[0]
    assert "Page 1 (Total results: 3) [SEP] Next > [SEP] " in page and "Large [SEP] $1200.0 to $1300.0" in page
    assert "{'has_search_bar': False, 'clickables': ['back to search', 'next >', '" in page


def test_a_full_set_of_human_goals_has_the_official_test_split(tmp_path):
    products = [product(f"P{number}", f"Pot model{number}") for number in range(1600)]
    env = shop(tmp_path, products, {one["asin"]: [wish(["light"]), wish([])] for one in products})
    official = [f"{one['asin']}-0" for one in products]
    random.Random(233).shuffle(official)
    summary = run(*env, "--model", "reference", cwd=tmp_path)
    assert {task["id"] for task in summary["tasks"] if task["success"]} == set(official[:200])


def test_a_damaged_product_file_is_named_with_its_place(tmp_path):
    env = shop(tmp_path, [], {})
    (tmp_path / "data/items_shuffle.json").write_text('[\n{"name": "x"}]')
    assert "items_shuffle.json: a product has no `asin` at line 2" in refusal(
        "run", *env, "--model", "idle", cwd=tmp_path
    )
