import pytest

from npr_spark.category_paths import split_path
from npr_spark.products.placement import place_products, product_paths, shared_levels
from npr_spark.products.trees import TopicTree

TAXONOMY = TopicTree.from_rows([("Pets > Dog Leashes", ""), ("Kitchen > Pans", "skillet wok")])


def homes(taxonomy, *products):
    categories, titles = zip(*products, strict=True)
    paths = product_paths(taxonomy, categories, titles, [""] * len(titles))
    tree, topics = place_products(taxonomy, paths, titles, None)
    return [tree.paths[topic] for topic in topics]


@pytest.mark.parametrize(
    "tail",
    [
        "",
        "Acme Swift Runner",
        "Acme Swift Runner (Red)",
        "Acme Swift Ru...",
        "Acme Swift Runner (Pa...",
        "Acme",
        "Acme Shoes",
        "Acme Swift Shoes >> Acme Swift Runner",
    ],
)
def test_levels_that_name_the_product_or_its_brand_go(tail):
    levels = split_path(f'["Wear >> Shoes >> {tail}"]')
    assert shared_levels(levels, "Acme Swift Runner", "Acme") == ("Wear", "Shoes")


def test_a_real_subcategory_stays():
    levels = ("Wear", "Shoes", "Running Shoes")
    assert shared_levels(levels, "Acme Swift Runner", "Acme") == levels


def test_a_node_of_the_taxonomy_is_kept_even_if_it_is_the_title():
    assert homes(TAXONOMY, ("kitchen > pans", "Pans")) == ["Kitchen > Pans"]


def test_strays_are_placed_by_their_text():
    found = homes(
        TAXONOMY, ("Animals > Leash", "Rope"), ("", "Iron wok"), ("Garden > Hoses", "Reel")
    )
    assert found == ["Pets > Dog Leashes", "Kitchen > Pans", "Garden > Hoses"]


def test_with_no_taxonomy_the_categories_make_the_tree():
    found = homes(
        None, ("Wear > Hats", "Cap"), ('["Straw Hat"]', "Straw Hat"), ("", "Acme garden hose")
    )
    assert found == ["Wear > Hats", "Wear > Hats", "Garden Hose"]
