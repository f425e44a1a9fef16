from typing import Literal

import pytest
from pydantic import Field

from probtext import ProbtextError
from probtext.settings import Settings


class Inner(Settings):
    analyzer: Literal["word", "char"] | None = None
    label: Literal["none"] | str = ""


class Outer(Settings):
    feature_settings: Inner = Field(Inner(), alias="features")
    optional: Inner | None = None
    mapping: dict[str, Inner] = Field({})
    items: list[Inner] = Field([])
    optional_items: tuple[Inner, ...] | None = None
    either: str | Inner = ""


def test_aliases_and_choices_match_in_any_case():
    settings = Outer.parse({"FEATURES": {"Analyzer": "Char", "label": "None"}})
    assert settings.feature_settings == Inner(analyzer="char", label="None")


def test_field_name_is_accepted_where_the_model_validates_by_name():
    class Named(Outer, validate_by_name=True):
        pass

    assert Named(feature_settings={"analyzer": "word"}).feature_settings.analyzer == "word"
    with pytest.raises(ProbtextError, match="features is repeated"):
        Named.parse({"feature_settings": {}, "features": {}})


def test_suggestions_list_the_alias():
    with pytest.raises(ProbtextError, match=r"Did you mean features\? The choices are: features, optional"):
        Outer.parse({"feature": {}})


MISSPELT = {"analyser": "word"}


@pytest.mark.parametrize(
    "values",
    [
        {"features": MISSPELT},
        {"optional": MISSPELT},
        {"mapping": {"news": MISSPELT}},
        {"items": [{}, MISSPELT]},
        {"optional_items": [MISSPELT]},
        {"either": MISSPELT},
    ],
)
def test_suggestions_reach_nested_settings(values):
    with pytest.raises(ProbtextError, match=r"analyser: unknown key. Did you mean analyzer\?"):
        Outer.parse(values)
