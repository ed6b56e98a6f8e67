from functools import cache, partial

import pyarrow as pa
import pytest
from products.helpers import fit_products

# Synthetic: category -> (title, brand).
SHOP = {
    "Pets > Dog Supplies > Leashes": [
        ("Rope Leash", "Woofco"),
        ("Chain Leash", None),
        ("Long Leash", None),
    ],
    "Pets > Dog Supplies > Bowls": [
        ("Steel Bowl", None),
        ("steel  bowl", None),
        ("Clay Bowl", None),
    ],
    "Pets > Cat Supplies > Litter": [("Pine Litter", None)],
    "Food > Fruit > Apples": [("Fresh Apples", None), ("Dried Apples", None)],
    "Food > Bakery > Hot Dogs": [("Frankfurter", None)],
    "Electronics > Phones": [("Apple iPhone 8", "Apple"), ("Apple iPhone Mini", "Apple")],
    "Electronics > Cameras": [("Nikon D90 Body", "Nikon")],
    "Clothing > Shoes": [("Stridex Runner", "Stridex"), ("Leather Skinny Boot", None)],
    "Clothing > Jeans": [("Denim Skinny Fit", "Skinny"), ("Denim Black", "Black")],
    "Clothing > Hats": [("Stridex Cap", "Stridex"), ("Wool Beanie", None)],
}


@pytest.fixture(scope="session")
def products():
    rows = [(category, *product) for category, shelf in SHOP.items() for product in shelf]
    categories, titles, brands = zip(*rows, strict=True)
    return pa.table(
        {"product_id": titles, "title": titles, "category": categories, "brand": brands}
    )


@pytest.fixture(scope="session")
def fit(products):
    """Fit the shop, once for each choice of settings."""
    return cache(partial(fit_products, products))


@pytest.fixture
def ask():
    """The list of one user, whose photos are given as comma-separated tags."""

    def ask(model, *photos):
        tags = [photo.split(",") for photo in photos]
        return model.recommend(pa.table({"user_id": ["u"] * len(tags), "tags": tags})).to_pylist()

    return ask
