"""Modules that need one of the package's optional extras."""

from importlib import import_module
from types import ModuleType

from probtext.errors import ProbtextError


def import_extra(module_name: str, extra: str, feature: str) -> ModuleType:
    """Import a module that depends on `probtext[extra]`. `feature` names what needs it in the error."""
    try:
        return import_module(module_name)
    except ImportError as error:
        raise ProbtextError(
            f"{feature} needs the extra probtext[{extra}] ({error}). "
            f'In the checkout, run: pip install ".[{extra}]"'
        ) from error
