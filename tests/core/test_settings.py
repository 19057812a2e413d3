"""Settings and arguments are validated, and errors keep their class."""

import inspect

import pydantic
import pytest

from evosoc.core.compatibility import IncompatibleError
from evosoc.core.settings import NonNegativeInt, PositiveInt, Settings, validate_arguments
from evosoc.errors import DataError, SettingError


@validate_arguments("count", "seed")
def echo(data: Unimported, count: PositiveInt = 1, *, seed: NonNegativeInt | None = None):  # noqa: F821
    return data, count, seed


def test_only_the_named_arguments_are_converted():
    assert echo("1", "2", seed="3") == echo(data="1", count="2", seed=3) == ("1", 2, 3)
    assert echo("1") == ("1", 1, None)
    assert inspect.unwrap(echo).__name__ == "echo"


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((None, 0), {}, "^count=0 is not allowed"),
        ((None,), {"seed": -1}, "^seed=-1 is not allowed"),
    ],
)
def test_invalid_argument_is_named(arguments, keywords, message):
    with pytest.raises(SettingError, match=message):
        echo(*arguments, **keywords)


@pytest.mark.parametrize(
    ("raised_class", "expected_class"),
    [(ValueError, SettingError), (DataError, DataError), (IncompatibleError, IncompatibleError)],
)
def test_error_of_a_validator_keeps_its_class(raised_class, expected_class):
    class Model(Settings):
        @pydantic.model_validator(mode="after")
        def reject(self):
            raise raised_class("Rejected.")

    with pytest.raises(expected_class, match="Rejected") as caught:
        Model()
    assert caught.type is expected_class
