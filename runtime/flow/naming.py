"""The rule for the names that people give to flows, runs, tokens and files, in any script."""

from functools import cached_property

from pydantic_core import SchemaValidator, core_schema

LETTER_MARKS = r"[\p{Mn}\p{Mc}--\p{Variation_Selector}]"
"""For `regex`, version 1: the accents and vowel signs within a word, but not an emoji's marks."""


class NameRule:
    r"""A letter, digit or `_`, and then more of those, `-` or the `signs`.

    Pydantic does the matching, since `\w` in `re` lacks the vowel signs of Hindi, Thai and others.
    """

    def __init__(self, signs: str, longest: int) -> None:
        # With the length in it, the pattern would take 45 ms to compile.
        self.pattern, self.longest = rf"^[\w\p{{N}}][\w\p{{N}}{signs}-]*$", longest

    @cached_property
    def _validator(self) -> SchemaValidator:
        return SchemaValidator(
            core_schema.str_schema(pattern=self.pattern, max_length=self.longest, strict=True)
        )

    def allows(self, name: object) -> bool:
        return self._validator.isinstance_python(name)


FLOW_ID = NameRule(".", 100)


def words_in(text: str) -> list[str]:
    """Its stretches of letters, digits and `_`."""
    import regex

    return regex.findall(rf"(?V1)[\p{{L}}\p{{N}}_][\p{{L}}\p{{N}}_{LETTER_MARKS}]*", text)
