"""Keeping the rules inside registered models up to date, with no training."""

import shutil
import tempfile
from pathlib import Path

from npr_spark.errors import DataError
from npr_spark.filters.listing import DELETED_FILE, LISTING_FILE, Listing
from npr_spark.filters.rules import IMAGES, Catalog, Rules
from npr_spark.storage.mlflow_runs import MODEL_DATA, Run
from npr_spark.storage.model_files import loaded
from npr_spark.storage.registry import Version
from npr_spark.workspace import Workspace

RULES_TAG = "npr_spark_rules"


def log_model(run: Run, rules: Rules) -> None:
    """Make a pyfunc model, which obeys the rules, of the weights that a run has stored."""
    with run.folder(MODEL_DATA) as folder:
        rules.save(folder)
    _log_code(run, rules.catalog)
    run.set_tag(RULES_TAG, rules.key)


def update_rules(
    workspace: Workspace, version: Version, rules: Rules, *, may_allow_more: bool
) -> None:
    """Store today's rules in a version's files, and have its aliases serve them.

    Without `may_allow_more`, the items and users that the model refuses stay refused.
    """
    run, registry, name = version.run, workspace.registry, workspace.model_name(rules.catalog)
    if rules.verdicts is None:
        raise DataError(f"there is no {rules.catalog.table} table to take the rules of {name} from")
    key = rules.key if may_allow_more else f"within {rules.key}"
    if (stored_key := run.tag(RULES_TAG)) in (key, rules.key):
        return
    if stored_key is None:  # the code in a model of release 0.4 knows nothing of deleted users
        _log_code(run, rules.catalog)
    listing = rules.listing
    if not may_allow_more and (stored := _stored_listing(run)):
        listing = listing.within(stored)
    with tempfile.TemporaryDirectory() as scratch:
        listing.save(Path(scratch))
        if may_allow_more or rules.exclusions is not None:
            rules.save_exclusions(Path(scratch))
        # The listing comes last: a model that is being served reloads when that file changes.
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == LISTING_FILE):
            run.replace_artifact(f"{MODEL_DATA}/{file.name}", file)
    registry.republish_aliased(name, run)
    run.set_tag(RULES_TAG, key)


def _stored_listing(run: Run) -> Listing | None:
    stored, files = run.artifacts(MODEL_DATA), run.files()
    with tempfile.TemporaryDirectory() as scratch:
        for name in (LISTING_FILE, DELETED_FILE):
            if f"{MODEL_DATA}/{name}" in stored:
                with files.local(name) as file:
                    shutil.copy(file, scratch)
        return Listing.load(Path(scratch))


def _log_code(run: Run, catalog: Catalog) -> None:
    # Each model needs libraries that take seconds to import, and that the other does without.
    if catalog == IMAGES:
        from npr_spark.serving import images

        run.log_pyfunc(images.__name__, images.signature(run.files().manifest()), images.PACKAGES)
    else:
        from npr_spark.products.model import ProductModel
        from npr_spark.serving import products

        model = loaded(run.files(), products.FOLDER, ProductModel.load)  # as its lists will be
        run.log_pyfunc(products.__name__, products.signature(model), products.PACKAGES)
