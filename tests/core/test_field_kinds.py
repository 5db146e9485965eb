import proband
from proband.core.field_kinds import TRAITS, Trait, has_trait
from proband.study.fields.base import Field


def test_every_public_field_has_traits():
    public = [getattr(proband, name) for name in proband.__all__]
    kinds = {cls.kind for cls in public if isinstance(cls, type) and issubclass(cls, Field)}
    beside_a_field = {"opt_out", "untouched", "plays", "played_seconds", "failed"}
    assert kinds | beside_a_field == set(TRAITS)


def test_an_unknown_kind_counts_as_free_text_and_nothing_else():
    assert [trait for trait in Trait if has_trait("postcode", trait)] == [Trait.FREE_TEXT]
