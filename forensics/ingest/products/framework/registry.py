"""Finding the product that wrote a table."""

import importlib
import pkgutil
from collections.abc import Collection, Sequence
from functools import cache

from forensics.ingest import products
from forensics.ingest.formats.raw_table import Record
from forensics.ingest.products.framework.product import Product
from forensics.ingest.products.framework.rows import BadRowError, Row


@cache
def all_products() -> list[Product]:
    """Those that ask for most columns come first."""
    names = [module.name for module in pkgutil.iter_modules(products.__path__) if not module.ispkg]
    found = [product for name in names for product in importlib.import_module(f"{products.__name__}.{name}").PRODUCTS]
    return sorted(found, key=lambda product: -len(product.columns))


def products_with(columns: Collection[str]) -> list[Product]:
    return [product for product in all_products() if product.fits(columns)]


def recognise(columns: Collection[str], sample: Sequence[Record]) -> Product | None:
    for product in products_with(columns):
        if any(_confirms(product, record) for record in sample):
            return product
    return None


def _confirms(product: Product, record: Record) -> bool:
    try:
        return product.confirms(Row(0, record))
    except BadRowError:
        return False
